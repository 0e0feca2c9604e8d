"""Our copy of a live pool. Each part is read at a pace that its daemon can bear."""
