"""Why a job is idle."""
