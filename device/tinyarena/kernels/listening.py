"""The listener's helpers: PCM into windows, frames of features into a detector's input, and scores into words."""

from .fixed_point import clamp
from .subset import Floats, Ints, f32, int32, wrap_i32

ATTACHMENT = "audio 1"

# The attachment is an array of these words, in which the counters have their first values.
FINGERPRINT = 0  # equal for front ends that give the same features
WINDOW = 1  # in samples
HOP = 2
SAMPLE_BYTES = 3
GAIN = 4
FILLED = 5  # samples in the window; below zero while a hop longer than the window is skipped
PARTIAL = 6  # the bytes so far of a sample, from the top
PARTIAL_BYTES = 7
IS_READY = 8

FRAMES = 9  # in the detector's input
FEATURES = 10  # in a frame
TIME_STRIDE = 11  # in the input
FEATURE_STRIDE = 12
EVERY = 13  # frames from one inference to the next
WAIT = 14  # frames until the next
OLDEST_FRAME = 15

CLASSES = 16
ZERO_POINT = 17
SMOOTHING = 18
FIRING_TOTAL = 19  # of the last SMOOTHING scores
REARMING_TOTAL = 20
PAUSE = 21  # scores after a word during which no other is reported
QUIET = 22  # how many of those remain
OLDEST_SCORE = 23
COPIES = 24  # how often the next score counts, so that the very first can stand in for those before it
MOODS = 25  # from here on, one for each class:

ARMED = 0
FIRED = 1
BACKGROUND = 2

FLOAT_STEPS = 65536.0  # float scores are summed as integers, with this many steps in 1
LARGEST_FLOAT = 127.0
MOST_SMOOTHING = 250  # so that no total overflows


def gather_samples(state: Ints, pcm: Ints, start: int, end: int, window: Ints, target: Ints) -> int:
    """Take bytes until they end or complete a window, which goes to `target`. Return where they stopped.

    Samples are put together from bytes, since a chunk may lie at any address and end within a sample.
    """
    size = state[WINDOW]
    width = state[SAMPLE_BYTES]
    filled = state[FILLED]
    partial = state[PARTIAL]
    count = state[PARTIAL_BYTES]
    at = start
    gain = state[GAIN]
    while at < end and filled < size:
        if count == 0 and filled >= 0 and end - at >= width:
            whole = min(size - filled, (end - at) >> (width >> 1))
            for index in range(filled, filled + whole):
                at += width
                sample = wrap_i32(pcm[at - 1] << 24) >> 8 | pcm[at - 2] << 8 | (pcm[at - 3] if width == 4 else 0)
                window[index] = clamp(sample * gain >> 8, -0x8000, 0x7FFF)
            filled += whole
            continue
        partial = wrap_i32(pcm[at] << 24) | (partial >> 8 & 0xFFFFFF)
        at += 1
        count += 1
        if count == width:
            if filled >= 0:
                window[filled] = clamp((partial >> 8) * gain >> 8, -0x8000, 0x7FFF)
            filled += 1
            partial = 0
            count = 0
    state[IS_READY] = 1 if filled == size else 0
    if filled == size:
        for index in range(size):
            target[index] = window[index]
        filled -= state[HOP]
        for index in range(filled):
            window[index] = target[size - filled + index]
    state[FILLED] = filled
    state[PARTIAL] = partial
    state[PARTIAL_BYTES] = count
    return at


def copy_frame(frame: Ints, target: Ints, size: int) -> None:
    """Assigning to a slice would allocate."""
    for index in range(size):
        target[index] = frame[index]


def add_frame(state: Ints, frame: Ints, ring: Ints, target: Ints) -> int:
    """Keep the frame. If an inference is due, copy the latest frames to `target` and return 1."""
    first = state[OLDEST_FRAME] * state[FEATURES]
    for index in range(state[FEATURES]):
        ring[first + index] = frame[index]
    if not count_frame(state):
        return 0
    deliver_frames(state, ring, target)
    return 1


def count_frame(state: Ints) -> bool:
    """The oldest frame has been replaced. Say whether an inference is due."""
    state[OLDEST_FRAME] = state[OLDEST_FRAME] + 1 if state[OLDEST_FRAME] + 1 < state[FRAMES] else 0
    state[WAIT] -= 1
    if state[WAIT] > 0:
        return False
    state[WAIT] = state[EVERY]
    return True


def deliver_frames(state: Ints, ring: Ints, target: Ints) -> None:
    frames = state[FRAMES]
    features = state[FEATURES]
    slot = state[OLDEST_FRAME]
    stride = state[FEATURE_STRIDE]
    for time in range(frames):
        at = time * state[TIME_STRIDE]
        for index in range(features):
            target[at + index * stride] = ring[slot * features + index]
        slot = slot + 1 if slot + 1 < frames else 0


def count_steps(scores: Floats, steps: Ints, count: int) -> None:
    for index in range(count):
        score = scores[index]
        steps[index] = int32(f32(min(max(score, -LARGEST_FLOAT), LARGEST_FLOAT) * FLOAT_STEPS)) if score == score else 0


def judge_scores(state: Ints, scores: Ints, history: Ints, totals: Ints) -> int:
    """Add the scores to their running totals, and return the class that fires now, or -1."""
    classes = state[CLASSES]
    for _ in range(state[COPIES]):
        at = state[OLDEST_SCORE] * classes
        for index in range(classes):
            score = scores[index] - state[ZERO_POINT]
            totals[index] += score - history[at + index]
            history[at + index] = score
        state[OLDEST_SCORE] = state[OLDEST_SCORE] + 1 if state[OLDEST_SCORE] + 1 < state[SMOOTHING] else 0
    state[COPIES] = 1
    best = -1
    for index in range(classes):
        total = totals[index]
        if state[MOODS + index] == FIRED and total < state[REARMING_TOTAL]:
            state[MOODS + index] = ARMED
        if state[MOODS + index] == ARMED and total >= state[FIRING_TOTAL] and (best < 0 or total > totals[best]):
            best = index
    if state[QUIET] > 0:
        state[QUIET] -= 1
        return -1
    if best >= 0:
        state[MOODS + best] = FIRED
        state[QUIET] = state[PAUSE]
    return best
