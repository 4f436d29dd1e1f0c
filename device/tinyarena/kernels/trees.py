"""Decision trees, as one list of nodes in which every jump leads forwards, so that it can be read page by page.

A node is two words. The first holds its kind, an index and the length of its jump. A test compares the feature at that
index with the second word, and jumps or goes on to the next node. A vote adds the second word to the score at that
index, and jumps: a leaf's last vote leads to the next tree.
"""

from .subset import Floats, Ints, Step, f32

ABOVE = 0
EQUAL = 1
VOTE = 2
KIND = 3  # the mask for those
NAN_JUMPS = 4
INDEX_SHIFT = 3
PAGE_NODES = 64

MAGNITUDE = 0x7FFFFFFF
_INFINITY = 0x7F800000


class Trees(Step):
    """A row is a sample, and a channel a page of nodes. A row's pages must come in order."""

    features: Ints  # the bits of floats, which compare quickly without an FPU too
    nodes: Ints  # a test's second word is the magnitude of its float, negated if that is negative
    weights: Floats  # the same memory as `nodes`
    places: Ints  # the node that each row has come to
    target: Floats
    node_count: int
    feature_count: int
    target_count: int
    index_bits: int


def walk_trees(step: Trees) -> None:
    nodes = step.nodes
    first = step.channel_start * PAGE_NODES
    end = min(step.channel_end * PAGE_NODES, step.node_count) - first
    index_mask = (1 << step.index_bits) - 1
    jump_shift = INDEX_SHIFT + step.index_bits
    for row in range(step.row_start, step.row_end):
        features_at = row * step.feature_count
        scores_at = row * step.target_count
        if first == 0:
            step.places[row] = 0
            for score in range(scores_at, scores_at + step.target_count):
                step.target[score] = 0.0
        at = step.places[row] - first
        while at < end:
            word = nodes[2 * at]
            index = word >> INDEX_SHIFT & index_mask
            jumps = True
            if word & KIND == VOTE:
                step.target[scores_at + index] = f32(step.target[scores_at + index] + step.weights[2 * at + 1])
            else:
                bits = step.features[features_at + index]
                magnitude = bits & MAGNITUDE
                value = -magnitude if bits < 0 else magnitude
                if magnitude > _INFINITY:
                    jumps = word & NAN_JUMPS != 0
                elif word & KIND == ABOVE:
                    jumps = value > nodes[2 * at + 1]
                else:
                    jumps = value == nodes[2 * at + 1]
            at += word >> jump_shift if jumps else 1
        step.places[row] = first + at
