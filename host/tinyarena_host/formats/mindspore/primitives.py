"""The names of MindSpore Lite's operators, and the attributes that we read. See schemas/mindspore.md."""

from __future__ import annotations

from typing import Any

from ...graph.limits import Damaged
from ..flatbuffer import Table

_NAMES = """
    Abs Activation ActivationGrad Adam AddFusion AdderFusion AddGrad AddN All ApplyMomentum ArgMaxFusion
    ArgMinFusion Assert Assign AssignAdd AudioSpectrogram AvgPoolFusion AvgPoolGrad BatchNorm BatchNormGrad
    BatchToSpace BatchToSpaceND BiasAdd BinaryCrossEntropy BinaryCrossEntropyGrad BiasAddGrad BroadcastTo Cast Ceil
    Clip Concat Attention Conv2DBackpropFilterFusion Conv2DBackpropInputFusion Conv2DFusion Conv2dTransposeFusion
    Cos ConstantOfShape Crop CustomExtractFeatures CustomNormalize CustomPredict DeConv2DGradFilter Depend
    DepthToSpace DetectionPostProcess DivFusion DivGrad Dropout DropoutGrad Elu Eltwise Equal EmbeddingLookupFusion
    ExpFusion ExpandDims FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FftReal FftImag Flatten
    FlattenGrad Floor FloorDiv FloorMod Fill FullConnection FusedBatchNorm Gather GatherNd Greater GreaterEqual
    HashtableLookup InstanceNorm LayerNormFusion LeakyRelu Less LessEqual Log LogGrad LogicalAnd LogicalNot
    LogicalOr LpNormalization LRN LshProjection LSTM L2NormalizeFusion MatMulFusion Maximum MaximumGrad
    MaxPoolFusion MaxPoolGrad SwitchLayer Mfcc Minimum MinimumGrad Mod MulFusion MulGrad Neg NegGrad NotEqual
    NonMaxSuppression OneHot OnesLike PadFusion PartialFusion PowerGrad PowFusion PriorBox PReLUFusion
    QuantDTypeCast Rank Range Reciprocal RealDiv ReduceFusion Reshape Resize ReverseSequence ReverseV2 Rfft
    ROIPooling Round Rsqrt ScaleFusion ScatterNd SGD Shape SigmoidCrossEntropyWithLogits
    SigmoidCrossEntropyWithLogitsGrad Sin SkipGram SliceFusion SmoothL1Loss SmoothL1LossGrad Softmax
    SoftmaxCrossEntropyWithLogits SpaceToBatch SpaceToBatchND SpaceToDepth SparseSoftmaxCrossEntropyWithLogits
    SparseToDense Split Sqrt Squeeze Square SquaredDifference Stack StridedSlice SubFusion SubGrad Switch
    TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem TensorListStack TileFusion TopKFusion
    Transpose Unique UnsortedSegmentSum Unsqueeze Unstack LSTMGrad Where ZerosLike Select ScatterNdUpdate GRU
    NonZero InvertPermutation Size RandomStandardNormal CropAndResize Erf StridedSliceGrad IsFinite LinSpace
    UniformReal AbsGrad RsqrtGrad SqrtGrad LayerNormGrad ResizeGrad Splice LogSoftmax Call Custom CumSum
    SplitWithOverlap GenOP RaggedRange GLU TensorArray TensorArrayRead TensorArrayWrite Affine AllGather
    ReduceScatter DynamicQuant LSTMGradData LSTMGradWeight RandomNormal NLLLoss NLLLossGrad FormatTranspose GatherD
    GroupNormFusion Log1p TensorScatterAdd SparseFillEmptyRows SparseReshape SparseSegmentSum ScatterElements Triu
    Tril AdamWeightDecay FillV2
"""
KINDS = dict(enumerate(_NAMES.split(), start=1))

_ACTIVATIONS = """
    NONE RELU SIGMOID RELU6 ELU LEAKY_RELU ABS RELU1 SOFTSIGN SOFTPLUS TANH SELU HSWISH HSIGMOID THRESHOLDRELU LINEAR
    HARD_TANH SIGN SWISH GELU FAST_GELU
"""
ENUMERATIONS = {
    "activation": _ACTIVATIONS.split(),
    "padding": ["PAD", "SAME", "VALID"],
    "filling": ["CONSTANT", "REFLECT", "SYMMETRIC"],
    "combination": ["MUL", "ADD", "MAXIMUM"],
    "reduction": ["MEAN", "MAX", "MIN", "PROD", "SUM", "SUM_SQUARE", "ABSOLUTE_SUM", "ALL", "L2"],
    "method": ["LINEAR", "NEAREST", "CUBIC"],
    "coordinates": ["ASYMMETRIC", "ALIGN_CORNERS", "HALF_PIXEL"],
}
SCALAR_CODES = {"long": "q", "int": "i", "float": "f", "bool": "?"}
_MOST_LISTED = 4096

_ACTIVATION = "activation:activation"
_WINDOW = "format:int kernel:longs strides:longs dilations:longs padding:padding"

# Each operator's fields in slot order, as name[:type][=default]. The type is long unless given; "-" is skipped.
_FIELDS = {
    "Activation": f"{_ACTIVATION} alpha:float min:float max:float approximate:bool",
    "AddFusion SubFusion MulFusion DivFusion": _ACTIVATION,
    "ArgMaxFusion": "axis top_k=1 keep_dims:bool gives_value:bool",
    "ArgMinFusion": "axis top_k keep_dims:bool gives_value:bool",
    "AvgPoolFusion MaxPoolFusion": "kernel:longs strides:longs pads:longs padding:padding rounds_up:bool format:int "
    f"is_global:bool {_ACTIVATION}",
    "BatchNorm": "epsilon:float format:int",
    "BatchToSpace BatchToSpaceND SpaceToBatch SpaceToBatchND": "block:longs amounts:rows",
    "BiasAdd": "format:int",
    "BroadcastTo": "shape:longs",
    "Clip": "max:float min:float",
    "Concat Stack Unstack OneHot LogSoftmax": "axis",
    "ConstantOfShape": "type value:floats",
    "Conv2DFusion": f"{_WINDOW} pads:longs - groups - - {_ACTIVATION}",
    "Conv2dTransposeFusion": f"{_WINDOW} - pads:longs - groups - - {_ACTIVATION} extra:longs",
    "Crop": "axis offsets:longs",
    "CumSum": "exclusive:bool reverse:bool",
    "DepthToSpace": "block format:int mode:string",
    "Eltwise": "mode:combination",
    "Elu LeakyRelu": "alpha:float",
    "ExpFusion": "base:float=-1 scale:float=1 shift:float",
    "Flatten": "axis=1",
    "FullConnection": f"- uses_axis:bool axis {_ACTIVATION}",
    "FusedBatchNorm": "epsilon:float=0.0001",
    "GRU": "bidirectional:bool",
    "InstanceNorm": "epsilon:float",
    "L2NormalizeFusion": f"axes:longs epsilon:float {_ACTIVATION}",
    "LRN": "radius bias:float alpha:float beta:float",
    "LSTM": "bidirectional:bool has_bias:bool - - layers - - zoneout_cell:float zoneout_hidden:float projection",
    "LayerNormFusion": "axis epsilon:float=0.00001",
    "MatMulFusion": f"transpose_a:bool transpose_b:bool {_ACTIVATION}",
    "PadFusion": "amounts:rows mode:filling value:float",
    "PartialFusion": "subgraph",
    "PowFusion": "scale:float=1 shift:float",
    "QuantDTypeCast": "- type axis",
    "Range": "- start limit delta=1",
    "ReduceFusion": "keep_dims:bool mode:reduction to_end:bool factor:float",
    "Resize": "format:int method:method height width - coordinates:coordinates",
    "ReverseV2 Softmax Squeeze Unsqueeze SliceFusion TileFusion": "axes:longs",
    "ScaleFusion": f"axis {_ACTIVATION}",
    "SpaceToDepth": "block format:int",
    "Split": "- sizes:longs axis",
    "StridedSlice": "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
}
_FIELDS_OF = {kind: fields.split() for kinds, fields in _FIELDS.items() for kind in kinds.split()}


def fields_of(kind: str) -> dict[str, tuple[int, str, float]]:
    """Each attribute's slot, type and default."""
    fields = {}
    for slot, field in enumerate(_FIELDS_OF.get(kind, [])):
        declaration, _, default = field.partition("=")
        name, _, field_type = declaration.partition(":")
        if name != "-":
            fields[name] = (slot, field_type or "long", float(default or 0))
    return fields


def read_attributes(kind: str, table: Table) -> dict[str, Any]:
    return {name: _read(table, *field) for name, field in fields_of(kind).items()}


def _read(table: Table, slot: int, field_type: str, default: float) -> Any:
    if field_type in ENUMERATIONS:
        code = table.scalar(slot, "B")
        return dict(enumerate(ENUMERATIONS[field_type])).get(code, f"number {code}")
    if field_type in SCALAR_CODES:
        return table.scalar(slot, SCALAR_CODES[field_type], default if field_type == "float" else int(default))
    if field_type == "string":
        return table.string(slot)
    if field_type == "rows":  # a table of tables of longs, which we flatten
        rows = table.table(slot)
        return [value for row in rows.tables(0) for value in _read(row, 0, "longs", 0)] if rows else []
    if table.length(slot) > _MOST_LISTED:
        raise Damaged(f"an attribute lists {table.length(slot):,} values")
    return table.array(slot, "q" if field_type == "longs" else "f").tolist()
