"""Moving a job's files into and out of its scratch folder. All of this runs as the job's owner."""
