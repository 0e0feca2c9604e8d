def record_jobs_read(pool, monkeypatch):
    """Gives a list that gains each job that `pool.jobs` returns from now on."""
    jobs, read = [], pool.jobs

    def recording(*args, **options):
        listing = read(*args, **options)
        jobs.extend(listing.jobs)
        return listing

    monkeypatch.setattr(pool, "jobs", recording)
    return jobs
