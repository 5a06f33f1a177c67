"""Protobuf contracts of one random field, and calls to try on them."""

from hypothesis import strategies as st

from harness import PROTO_HEADER
from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.contracts.proto.rpcs import find_rpcs

NUMBER_RULES = ["gt: 0", "gte: 1", "lt: 2", "lte: 3", "const: 2", "in: [1, 2]", "not_in: [0, 1]"]
TEXT_RULES = ["min_len: 1", "max_len: 2", "len: 2", 'prefix: "a"', 'suffix: "."', 'contains: "b"']
TEXT_RULES += ['not_contains: "b"', 'pattern: "^a"', 'in: ["a", ""]', 'not_in: ["ab"]']
RULES = {
    **dict.fromkeys(["int32", "sint64", "uint64", "fixed32"], NUMBER_RULES),
    **dict.fromkeys(
        ["float", "double"], (*NUMBER_RULES[::2], "lte: 0.1", "gte: 0.7", "gte: 1", "lte: 3")
    ),
    "string": TEXT_RULES,
    "bool": ["const: true", "const: false"],
    "enum": ["const: 1", "in: [1, 2]", "not_in: [2]", "defined_only: true"],
}
SCALARS = [-1, 0, 1, 2, 3, 4, 0.1, 0.7, 2**31, 2**64, True, False, None]
SCALARS += ["", "a", "ab", "a.", "\U0001f600", "ONE", "TWO", "ZERO", "KIND_UNSPECIFIED"]
VALUES = [*SCALARS, [], {}, *([each] for each in SCALARS), *({"k": each} for each in SCALARS)]
VALUES += [[1, 1], [1, 2], ["a", "a"], ["ONE", "ONE"], ["a", "ab", ""]]
CALLS = [{}, *({"a": value} for value in VALUES)]


@st.composite
def fields(draw):
    group = draw(st.sampled_from(sorted(RULES)))
    rules = draw(st.lists(st.sampled_from(RULES[group]), max_size=2, unique=True))
    presence = st.sampled_from(["", "", "required: true", "ignore: IGNORE_IF_ZERO_VALUE"])
    kind, rules = group.replace("enum", "Kind"), f"{group}: {{{' '.join(rules)}}}"
    match draw(st.sampled_from(["", "optional", "repeated", "map"])):
        case "repeated":
            more = draw(st.sampled_from(["", "min_items: 1", "max_items: 1", "unique: true"]))
            inner = draw(st.sampled_from(["", "ignore: IGNORE_IF_ZERO_VALUE"]))
            kind, rules = f"repeated {kind}", f"repeated: {{{more} items: {{{rules} {inner}}}}}"
        case "map":
            more = draw(st.sampled_from(["", "min_pairs: 1", "keys: {string: {min_len: 2}}"]))
            kind, rules = f"map<string, {kind}>", f"map: {{{more} values: {{{rules}}}}}"
        case label:
            kind = f"{label} {kind}"
    return f"{kind} a = 1 [(buf.validate.field) = {{{rules} {draw(presence)}}}];"


def source_of(field):
    return f"""{PROTO_HEADER}
        import "google/protobuf/struct.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        service S {{ rpc Do(In) returns (In) {{ option (toolcar.v1.tool).timeout.seconds = 1; }} }}
        enum Kind {{ KIND_UNSPECIFIED = 0; ONE = 1; TWO = 2; }}
        message In {{ {field} }}
    """.encode()


def load(source):
    descriptors = Descriptors(*compile_protos({"a.proto": source}))
    methods = [m for file in descriptors.files for s in file.services for m in s.methods]
    return [rpc.contract for rpc in find_rpcs(descriptors, methods)]
