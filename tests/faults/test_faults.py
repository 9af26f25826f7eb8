"""Every fault ends in recovery, the right outage, and no lost or doubled airing, through the real commands."""

import pytest

from faults import suite
from faults.mishaps import MISHAPS
from faults.rigs import SOURCE_FAULTS

pytestmark = pytest.mark.timeout(420)
CHANNELS = [each.__name__ for each in (*SOURCE_FAULTS, *MISHAPS)]
CHANNELS += ["killed_worker_with_replay", "killed_parent_with_replay"]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return suite.run(tmp_path_factory.mktemp("faults"))


@pytest.fixture(params=CHANNELS)
def outcome(request, outcomes):
    return outcomes[request.param]


def test_each_spot_is_in_the_history_once_at_its_true_time(outcome):
    assert outcome.wrong_airings() == []


def test_the_outage_is_the_air_that_was_lost(outcome):
    assert outcome.wrong_outages() == []


def test_the_channel_says_what_is_wrong_and_is_live_again(outcome):
    case, health = outcome.case, outcome.health
    assert outcome.recovery_s is not None, health
    assert case.state is None or case.state in [each["state"] for each in health]
    assert case.says in " ".join(each["reason"] or "" for each in health)
    assert all(each["reason"] for each in outcome.outages)


def test_what_was_published_is_what_is_stored(outcome):
    last = {each["id"]: each["event"] for each in outcome.events if "id" in each}
    assert "started" not in last.values()
    assert {id for id, event in last.items() if event != "retracted"} == {each["id"] for each in outcome.airings}


def test_an_airing_names_the_backup_that_it_was_heard_from(outcomes):
    outcome = outcomes["backup_30_s_behind"]
    assert [each["source"] for each in outcome.airings] == [outcome.case.url, outcome.case.url, *outcome.case.backups]


def test_an_advert_at_connection_is_kept_and_flagged(outcomes):
    outcome = outcomes["advert_at_connection"]
    assert {each["reference"] for each in outcome.airings if each["at_connection"]} == {outcome.case.advert.reference}
