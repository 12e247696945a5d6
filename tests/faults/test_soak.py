from tests.soak import Soak


async def test_a_short_soak_passes_and_would_notice_a_loss(tmp_path):
    soak = Soak(tmp_path, seed=0)
    await soak.run(seconds=3)
    assert soak.report() == []
    assert soak.kills >= 2 and soak.crowd.counts["malformed packets"]

    assert soak.crowd.counts["checks against the model"]

    soak.crowd.acknowledged["default"].add(-1)
    soak.crowd.modelled[0].values += [7]
    soak.crowd.backfill.acknowledged.append(("kept/0", 0, 1.0))
    soak.check_readings()
    assert soak.report() == [
        "the history of door-0 is not what it reported",
        "the backfill has 1 readings that are missing, such as ('kept/0', 0, 1.0)",
        "the backfill has 3 rollups that are wrong, such as (('kept/0', 300000, 0, 1.0, 1.0, 1.0, 1), 1)",
        "acknowledged readings were lost: [-1]",
    ]
