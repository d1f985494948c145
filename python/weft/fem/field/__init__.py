"""Fields. Most go by their names in `weft.fem`."""

from weft.fem.field._nodal import FieldRestriction, TestField, TrialField

__all__ = ["FieldRestriction", "TestField", "TrialField"]
