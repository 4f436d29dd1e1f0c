"""ONNX's own node cases: each passes or is refused by name, as docs/onnx.md says."""

import pytest

from tests.onnx_models.node_cases import CLAIMED, PAGE, cases, operator_of, outcome_of, page_with


def test_the_first_and_last_case_of_each_operator():
    page, by_operator = PAGE.read_text(encoding="utf-8"), {}
    for case in cases().values():
        by_operator.setdefault(operator_of(case), []).append(case)
    for kind, (first, *others) in by_operator.items():
        allowed = {"passed", "refused"} if kind is None or f"\n| {kind} |" in page else {"passed"}
        for case in (first, *others[-1:]):
            outcome = outcome_of(case)
            assert outcome.verdict in (allowed if kind is None or kind in CLAIMED else {"refused"}), (
                case.name,
                outcome,
            )
    assert all(kind in page for kind in CLAIMED), "run python -m tests.onnx_models.node_cases"


@pytest.mark.campaign
def test_every_case():
    outcomes = {name: outcome_of(case) for name, case in cases().items()}
    assert not {name: outcome.detail for name, outcome in outcomes.items() if outcome.verdict == "wrong"}
    assert PAGE.read_text(encoding="utf-8") == page_with(outcomes), "run python -m tests.onnx_models.node_cases"
