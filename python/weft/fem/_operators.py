"""The operators of integrands. Each stands for the method of its name, which the compiler finds on
the view.
"""

from typing import Any

from weft.fem._views import Operator


def _operator(name: str, parameters: str, doc: str) -> Any:
    return Operator(name, f"`{name}({parameters})`: {doc}")


# ---- Of a domain

_AT = "domain, s"
position = _operator("position", _AT, "the position of a sample, which `domain(s)` gives too.")
normal = _operator(
    "normal", _AT, "the unit normal of a side, out of its inner cell, or of a surface; else zero."
)
measure = _operator(
    "measure", _AT, "the length, area or volume of the element, at the scale that it has there."
)
measure_ratio = _operator(
    "measure_ratio", _AT, "the measure of a side over that of its smaller cell; 1 on cells."
)
deformation_gradient = _operator(
    "deformation_gradient", _AT, "the position's derivative by reference coordinates."
)
environment_index = _operator("environment_index", _AT, "the environment that the element is in.")
to_inner_cell = _operator("to_inner_cell", _AT, "a sample of a side, as a free sample of its inner cell.")
to_outer_cell = _operator("to_outer_cell", _AT, "a sample of a side, as a free sample of its outer cell.")
to_cell_side = _operator(
    "to_cell_side", "domain, cell_s, side_index", "a sample of a cell on a side, or OUTSIDE."
)
element_index = _operator("element_index", "domain, domain_element_index", "its index in the geometry.")
element_partition_index = _operator(
    "element_partition_index", "domain, cell_index", "its index in the partition, or NULL_ELEMENT_INDEX."
)
element_coordinates = _operator(
    "element_coordinates", "domain, element_index, x", "the coordinates of a position, which may be outside."
)
element_closest_point = _operator(
    "element_closest_point", "domain, element_index, x", "the nearest coordinates, and the squared distance."
)
lookup = _operator(
    "lookup",
    "domain, x, [guess | max_dist], [filter_array, filter_target], [env_index]",
    "the sample of a cell that is closest to a position. With a filter, only cells within `max_dist` "
    "whose entry is the target count, and its element may be NULL_ELEMENT_INDEX.",
)
partition_lookup = _operator(
    "partition_lookup", "domain, x, [max_dist], [env_index]", "the same, with the partition as the filter."
)

# ---- Of a domain or a field

cells = _operator("cells", "domain_or_field", "the domain or field on cells, for one on sides.")
scalar_type = _operator("scalar_type", "domain_or_field", "the geometry's float32 or float64.")

# ---- Of a field. On a side, the inner cell has it unless the operator says otherwise.

_OF, _OF_NODE = "f, s", "f, s, [node_index_in_elt]"
inner = _operator("inner", _OF_NODE, "the value, which `f(s)` gives too; or one node's part of it.")
outer = _operator("outer", _OF_NODE, "the value in the outer cell.")
grad = _operator("grad", _OF_NODE, "the gradient, with a row for each component of a vector.")
grad_outer = _operator("grad_outer", _OF_NODE, "the gradient in the outer cell.")
div = _operator("div", _OF_NODE, "the divergence; of a matrix, that of each column.")
div_outer = _operator("div_outer", _OF_NODE, "the divergence in the outer cell.")
D = _operator("D", _OF, "the symmetric part of the gradient.")
curl = _operator("curl", _OF, "the skew part of the gradient as a vector, which is half the usual curl.")
jump = _operator("jump", _OF, "the inner value less the outer.")
average = _operator("average", _OF, "the mean of the inner and the outer value.")
grad_jump = _operator("grad_jump", _OF, "the inner gradient less the outer.")
grad_average = _operator("grad_average", _OF, "the mean of the inner and the outer gradient.")
degree = _operator("degree", "f", "the degree of its polynomials.")

# ---- Of a field over a space. A test or trial field needs no node, and takes that of its function.

node_count = _operator("node_count", _OF, "the number of nodes in the sample's element.")
node_index = _operator("node_index", _OF_NODE, "the index of a node in the space.")
node_partition_index = _operator(
    "node_partition_index", "f, node_index", "its index in the partition, or NULL_NODE_INDEX."
)
at_node = _operator("at_node", _OF_NODE, "the sample, moved to a node.")
node_inner_weight = _operator("node_inner_weight", _OF_NODE, "the value of a node's shape function.")
node_outer_weight = _operator("node_outer_weight", _OF_NODE, "the same in the outer cell.")
node_inner_weight_gradient = _operator(
    "node_inner_weight_gradient", _OF_NODE, "the gradient of a node's shape function."
)
node_outer_weight_gradient = _operator("node_outer_weight_gradient", _OF_NODE, "the same in the outer cell.")
