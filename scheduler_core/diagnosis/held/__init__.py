"""Why a job is held."""
