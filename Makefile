# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
BOARD ?= m4
DIGITS := examples/digits

.PHONY: demo test lint campaign bench board test-board boards clean

demo: .venv/.installed
	mkdir -p build
	$(BIN)/tinyarena build $(DIGITS)/digits.tflite --labels $(DIGITS)/labels.txt -o build/digits.arena
	$(BIN)/tinyarena inspect build/digits.arena
	$(BIN)/tinyarena run build/digits.arena --input $(DIGITS)/samples
	$(BIN)/tinyarena eval build/digits.arena $(DIGITS)/held_out.npz

test: boards
	$(BIN)/pytest -n auto --dist worksteal -rs

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Long fuzzing, more seeds, and the whole corpus on the boards.
campaign: boards
	$(BIN)/pytest -n auto --dist worksteal -m campaign --timeout 3600

# All the tables, or some: make bench PARTS="pico ram" MODELS=mlperf_kws_int8
bench: boards
	$(BIN)/python -m tools.bench $(if $(PARTS),--parts $(PARTS)) $(if $(MODELS),--models $(MODELS))

# An emulated board to try `tinyarena deploy` on: BOARD is pico, xtensa, m0, m4, m55, rv32, old or minimal.
board: boards
	$(BIN)/python -m tests.boards $(BOARD) $(HEAP_KIB)

test-board: .venv/.installed-for-tests
	$(if $(PORT),,$(error name the board's serial port, as in: make test-board PORT=/dev/ttyACM0))
	$(BIN)/pytest tests/on_board --board=$(PORT)

boards: .venv/.installed-for-tests
	sh tools/set_up_boards.sh $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@ .venv/.installed

clean:
	rm -rf .venv build dist
