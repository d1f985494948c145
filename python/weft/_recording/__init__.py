"""Work that is recorded: graphs replay it, and tapes differentiate it."""
