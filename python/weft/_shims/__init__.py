"""What exists only because Warp has it, and does no work in Weft."""
