"""Why things are stuck, with the proof and the fix."""
