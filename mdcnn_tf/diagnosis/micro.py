"""Checks whether a LiteRT model can run in TensorFlow Lite Micro, on a microcontroller."""

from ai_edge_litert import schema_py_generated as schema

# The built-in operators that the runtime registers, as of October 2026.
OPERATORS = frozenset(
    """
    ABS ADD ADD_N ARG_MAX ARG_MIN ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND
    BROADCAST_ARGS BROADCAST_TO CALL_ONCE CAST CEIL CONCATENATION CONV_2D COS CUMSUM
    DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE DIV DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EQUAL
    EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD FULLY_CONNECTED GATHER GATHER_ND GREATER
    GREATER_EQUAL HARD_SWISH IF L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG
    LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM
    MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 PRELU QUANTIZE READ_VARIABLE REDUCE_ALL REDUCE_MAX
    REDUCE_MIN RELU RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT
    SELECT_V2 SHAPE SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE
    SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF TANH TRANSPOSE TRANSPOSE_CONV
    UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK VAR_HANDLE WHILE ZEROS_LIKE
    """.split()  # noqa: SIM905 (a list would take a hundred lines)
)
DTYPES = frozenset(("FLOAT32", "INT32", "INT16", "INT8", "BOOL"))


def find_unsupported_operators(flatbuffer: bytes) -> list[str]:
    """List the operators of a model that TensorFlow Lite Micro lacks.

    Args:
        flatbuffer: The contents of a .tflite file.

    Returns:
        Their sorted names. An operator that lacks only a data type is listed as "GATHER on INT64".
    """
    operator_names = _get_enum_names(schema.BuiltinOperator)
    dtype_names = _get_enum_names(schema.TensorType)
    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    unsupported = set()
    for graph in model.subgraphs:
        for operator in graph.operators:
            name = operator_names[model.operatorCodes[operator.opcodeIndex].builtinCode]
            if name not in OPERATORS:
                unsupported.add(name)
                continue
            # An optional input that is omitted has the index -1.
            indices = [index for index in (*operator.inputs, *operator.outputs) if index >= 0]
            dtypes = {dtype_names[graph.tensors[index].type] for index in indices}
            unsupported |= {f"{name} on {dtype}" for dtype in dtypes - DTYPES}
    return sorted(unsupported)


def _get_enum_names(enum_class: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum_class).items() if name.isupper()}
