import json

from airtally_workers.events import HealthEvent
from airtally_workers.metrics import Metrics
from airtally_workers.sinks.redis_stream import RedisStream
from streams import eventually


def event(number):
    return HealthEvent(str(number), "live", None, None, at=1_800_000_000.25)


def stored(server):
    return [json.loads(fields[b"json"]) for _, fields in server.client().xrange("test:events")]


def dropped(metrics):
    return metrics.registry.get_sample_value("airtally_dropped_events_total", {"sink": "redis"})


def test_the_stream_keeps_only_the_newest_events(redis_server, tmp_path):
    with RedisStream(redis_server.url, "test", Metrics(), tmp_path, max_entries=100) as sink:
        for number in range(500):
            sink(event(number))
        eventually(lambda: [record for record in stored(redis_server) if record["channel"] == "499"])
    records = stored(redis_server)
    assert 100 <= len(records) <= 200
    assert records[-1] == {
        "schema": 1,
        "event": "health",
        "at": "2027-01-15T08:00:00.250Z",
        "channel": "499",
        "state": "live",
        "cause": None,
        "reason": None,
    }


def test_events_wait_in_order_for_redis_to_return(redis_server, tmp_path, caplog):
    redis_server.stop()
    with RedisStream(redis_server.url, "test", Metrics(), tmp_path) as sink:
        for number in range(8):
            sink(event(number))
        eventually(lambda: "waiting for their Redis Stream" in caplog.text)
        redis_server.start()
        eventually(lambda: stored(redis_server))
    assert [record["channel"] for record in stored(redis_server)] == list("01234567")


def test_events_that_are_still_waiting_at_exit_are_sent_by_the_next_start(redis_server, tmp_path):
    redis_server.stop()
    for number in range(3):
        if number == 2:
            redis_server.start()
        with RedisStream(redis_server.url, "test", Metrics(), tmp_path) as sink:
            sink(event(number))
    assert [record["channel"] for record in stored(redis_server)] == list("012")


def test_events_that_neither_redis_nor_the_disk_takes_are_owned_up_to(redis_server, tmp_path, caplog):
    redis_server.stop()
    (tmp_path / "spool").touch()
    metrics = Metrics()
    with RedisStream(redis_server.url, "test", metrics, tmp_path) as sink:
        sink(event(1))
        sink(event(2))
    assert dropped(metrics) == 2
    assert "2 events did not reach" in caplog.text
