"""What a target file says. Algorithms ask a `Target` questions; they never test its name."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from targets.base.errors import UnsupportedError, suggestion
from targets.base.types import NodeType, NumberType, is_fixed_point
from targets.base.yaml_file import Strict

Source = Literal["table", "docs", "compiler"]
Scalar = bool | int | float | str


def version_tuple(version: str) -> tuple[int, ...]:
    """Major and minor, so that 2.9 comes before 2.10."""
    return tuple(int(part) for part in version.split(".")[:2])


class Grid(Strict):
    """How a range of real values is laid on a type's codes."""

    type: NumberType
    symmetric: bool = False
    per_channel: bool = False
    largest_code: int | None = None


class Condition(Strict):
    """Bounds on one measure of a node (`targets.measures`) or one of its ONNX attributes.

    Where the measure is a list, the bounds hold for each item. It holds, too, where a node has no such measure.
    """

    of: str | None = None
    min: float | None = None
    max: float | None = None
    one_of: tuple[Scalar, ...] | None = None


class Limit(Condition):
    """A node breaks a limit if it is in the limit's scope and out of its bounds.

    With no `of`, every node in scope breaks it. With `unchecked`, none does, and the text is shown.
    """

    types: tuple[NodeType, ...] | None = None
    when: tuple[Condition, ...] = ()
    before_sdk: str | None = None
    unchecked: str | None = None
    message: str | None = None
    source: Source = "table"
    note: str = ""


class Port(Strict):
    """An input that is not stored in the node's own type. The first that matches wins."""

    index: int
    # "bias" is int32 at the product of the scales of inputs 0 and 1. "data" stores a parameter like any input.
    store: Grid | Literal["bias", "data", "float"]
    types: tuple[NodeType, ...] | None = None
    constant: bool | None = None
    when: tuple[Condition, ...] = ()


class FixedEncoding(Strict):
    scale: float = Field(gt=0)
    zero_point: int = 0


class Op(Strict):
    """One row of a target's table, keyed by ONNX op type. `Silu` stands for `x * Sigmoid(x)` as one operation."""

    types: tuple[NodeType, ...] = ()
    limits: tuple[Limit, ...] = ()
    # Whether the CPU takes the node when the NPU cannot. None leaves it to the target's `fallback`.
    fallback: bool | None = None
    fallback_limits: tuple[Limit, ...] = ()
    ports: tuple[Port, ...] = ()
    # The types in which the output must have the encoding of the data inputs.
    tied: tuple[NumberType, ...] | bool = False
    fixed: dict[NumberType, FixedEncoding] = Field(default_factory=dict)
    # Below these, the chip computes the output wrongly.
    smallest_scale: dict[NumberType, float] = Field(default_factory=dict)
    # The chip rounds the output's scale down to a multiple of this.
    scale_step: dict[NumberType, float] = Field(default_factory=dict)
    # The types in which the chip rounds the bias to whole steps of the output.
    bias_in_steps: tuple[NumberType, ...] = ()
    # The result leaves the NPU unrounded when only the CPU or the caller reads it.
    float_output: bool = False
    float_output_types: tuple[NumberType, ...] | None = None
    float_output_when: tuple[Condition, ...] = ()
    # The chip may drop this Relu or Clip even where it is not fused, so its output's encoding has to clamp.
    by_clamping: bool = False
    native: str = ""
    source: Source = "table"
    note: str = ""

    def is_tied(self, type_: str) -> bool:
        return self.tied is True or (self.tied is not False and type_ in self.tied)


class Fusion(Strict):
    """A `then` node that alone reads a `first` node's result gets it unrounded. Fusions chain."""

    first: tuple[str, ...]
    then: tuple[str, ...]
    types: tuple[NumberType, ...] | None = None
    # The chip drops the activation, so the output's encoding has to do the clamping.
    by_clamping: bool = False
    # Conditions on the `first` node, and on the `then` node.
    when_first: tuple[Condition, ...] = ()
    when: tuple[Condition, ...] = ()


class ZeroPoints(Strict):
    """Where a symmetric type may still have a zero point, because the hand-over can respell it.

    Every tensor of a scale group must come from one of `producers` and be read by `readers` alone. A fused chain
    counts as its first node.
    """

    producers: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()
    types: tuple[NumberType, ...] = ()
    # These must hold for each of those nodes.
    when: tuple[Condition, ...] = ()
    # These must hold for the readers too.
    when_read: tuple[Condition, ...] = ()
    # False: only a group that is never negative, whose zero point is then the lowest code.
    any_range: bool = False


class Arithmetic(Strict):
    """One activation type of a target."""

    symmetric: bool = False
    weights: dict[int, Grid] = Field(default_factory=dict)
    # Why a weight width is missing, by width.
    weights_lacking: dict[int, str] = Field(default_factory=dict)
    socs: tuple[int, ...] | None = None
    # The first SDK with this type, and with each width of weights.
    since_sdk: str | None = None
    weights_since_sdk: dict[int, str] = Field(default_factory=dict)
    # A switch for the whole model: its nodes on the NPU are all in this type, or none is.
    alone: bool = False


class Soc(Strict):
    number: int
    names: tuple[str, ...] = ()


class Lowerings(Strict):
    """Rules of the rewrite catalogue, by name and in the order in which they are tried."""

    always: tuple[str, ...] = ()
    # Tried on a node that the NPU refuses as it stands, and kept only if the NPU then takes the result.
    when_refused: tuple[str, ...] = ()


class Target(Strict):
    version: Literal[1]
    name: str
    aliases: tuple[str, ...] = ()
    vendor: str
    description: str = ""
    # For the vendor's own writer and toolchain, such as the BPU's `march`.
    chip: dict[str, Any] = Field(default_factory=dict)
    socs: tuple[Soc, ...] = ()
    soc: int | None = None
    # The SDK version that the user asked for; None is the newest.
    sdk: str | None = Field(None, pattern=r"^\d+\.\d+(\.\d+)*$")

    arithmetic: dict[NumberType, Arithmetic]
    precisions: dict[str, NumberType]
    # Where to find a precision that this target does not have.
    precisions_lacking: dict[str, str] = Field(default_factory=dict)
    # `--precision auto` starts from the first type and may widen to the second.
    auto: tuple[NumberType, ...] = Field(min_length=1, max_length=2)
    # The chip derives each weight scale from the largest weight, which must therefore land on the largest code.
    derives_weight_scales: bool = False
    # An activation function on at most this many values runs apart from its layer, and slowly.
    slow_activations_up_to: int = 0
    # Below this, a layer's input scale times its weight scale over its output scale overflows on the chip.
    smallest_multiplier: float = 0.0
    zero_points: ZeroPoints = ZeroPoints()
    fusions: tuple[Fusion, ...] = ()
    lowerings: Lowerings = Lowerings()
    # The toolchain builds pixel conversion and normalization in, so the graph need not.
    normalizes_pixels: bool = False
    input_types: tuple[str, ...] = ("float", "rgb", "bgr")

    fallback: bool = False
    # These hold for every op on the NPU.
    limits: tuple[Limit, ...] = ()
    ops: dict[str, Op]

    @model_validator(mode="after")
    def _types_are_declared(self) -> Self:
        for type_ in (*self.precisions.values(), *self.auto):
            if type_ not in self.arithmetic:
                raise ValueError(f"{type_} is offered, but `arithmetic` does not describe it")
        for type_, arithmetic in self.arithmetic.items():
            if is_fixed_point(type_) and not arithmetic.weights:
                raise ValueError(f"arithmetic.{type_} needs `weights`")
        return self

    def has(self, type_: NodeType) -> bool:
        """Whether this very chip computes in a type."""
        if type_ == "plain":
            return True
        arithmetic = self.arithmetic.get(type_)
        if arithmetic is None or self.sdk_is_before(arithmetic.since_sdk):
            return False
        return arithmetic.socs is None or self.soc in arithmetic.socs

    def sdk_is_before(self, version: str | None) -> bool:
        return version is not None and self.sdk is not None and version_tuple(self.sdk) < version_tuple(version)

    def mixes(self, *types: NodeType) -> bool:
        """Whether one model may have nodes in these types."""
        return len(set(types)) == 1 or not any(self.arithmetic[each].alone for each in types if each in self.arithmetic)

    def activation_type(self, precision: str) -> NumberType:
        """The type that `--precision` asks for."""
        if precision == "auto":
            return self.auto[0]
        if precision not in self.precisions:
            offered = ["auto", *self.precisions]
            why = f": {self.precisions_lacking[precision]}" if precision in self.precisions_lacking else ""
            raise UnsupportedError(f"{self.name} has no precision {precision!r}{why}.{suggestion(precision, offered)}")
        type_ = self.precisions[precision]
        if self.sdk_is_before(since := self.arithmetic[type_].since_sdk):
            raise UnsupportedError(
                f"{self.name} has no {precision} in SDK {self.sdk}: it needs --sdk {since} or later."
            )
        if not self.has(type_):
            socs = " or ".join(f"--soc {number}" for number in self.arithmetic[type_].socs or ())
            raise UnsupportedError(f"{self.name} has no {precision} on SoC {self.soc}: {precision} needs {socs}.")
        return type_

    def activation_grid(self, type_: NumberType) -> Grid:
        return Grid(type=type_, symmetric=type_ in self.arithmetic and self.arithmetic[type_].symmetric)

    def weight_grid(self, type_: NumberType, bits: int) -> Grid:
        """The weights that go with an activation type."""
        arithmetic = self.arithmetic[type_]
        if not is_fixed_point(type_):
            return Grid(type=type_)
        if bits not in arithmetic.weights:
            why = arithmetic.weights_lacking.get(bits)
            raise UnsupportedError(
                f"{self.name} has no {bits}-bit weights with {type_} activations{f': {why}' if why else ''}. "
                f"Use --weight-bits {' or '.join(map(str, arithmetic.weights))}."
            )
        if self.sdk_is_before(since := arithmetic.weights_since_sdk.get(bits)):
            raise UnsupportedError(
                f"{self.name} has no {bits}-bit weights in SDK {self.sdk}: they need {since} or later."
            )
        return arithmetic.weights[bits]
