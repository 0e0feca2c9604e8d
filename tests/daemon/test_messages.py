"""A submit's ads, as they go to the daemon."""

from scheduler_core.classad import ClassAd
from scheduler_core.wire.messages import write_clusters


def test_a_cluster_shares_only_what_all_its_jobs_have_alike():
    base = ClassAd({"ClusterId": 1, "Cmd": "a", "Same": 1, "Changed": 1, "Dropped": 1})
    ads = [
        base.updated({"ProcId": 0}),
        base.updated({"ProcId": 1, "Same": 1, "Changed": 2}),
        ClassAd({"ClusterId": 1, "ProcId": 2, "Cmd": "a", "Same": 1, "Changed": 1, "Added": 3}),
        base.updated({"ClusterId": 2, "ProcId": 0}).without("Same", "Changed", "Dropped"),
    ]
    assert write_clusters(ads) == [
        {
            "number": 1,
            "common": {"ClusterId": "1", "Cmd": '"a"', "Same": "1"},
            "jobs": [
                {"Changed": "1", "Dropped": "1"},
                {"Changed": "2", "Dropped": "1"},
                {"Changed": "1", "Added": "3"},
            ],
        },
        {"number": 2, "common": {"ClusterId": "2", "Cmd": '"a"'}, "jobs": [{}]},
    ]
