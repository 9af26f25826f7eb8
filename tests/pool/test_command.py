"""`airtally watch` with a file, standard input and a closed stdout."""

import json
import signal
import subprocess
import urllib.request

import numpy as np

import sounds
import station
from airtally.settings import Settings
from airtally_workers.demo.station import Recording, Station
from streams import AIRTALLY, PATIENCE_S, Watch, http_server, reply


def test_edits_take_effect_without_disturbing_other_channels(tmp_path):
    air = Recording.from_samples(np.tile(sounds.speech(1, 10, 8000), 20), 8000)
    with Station({"s": air}) as radio, http_server(lambda handler: reply(handler, status=503)) as dead:
        radio.go_on_air()
        kept = f'[watch]\nlog_format = "json"\nprocesses = 1\n[channels.kept]\nurl = "{radio.url("s")}"\n'
        (path := tmp_path / "c.toml").write_text(f'{kept}[channels.old]\nurl = "{dead}/?token=secret-1"')
        with Watch("--config", path) as watch:

            def logged(text):
                return watch.until(lambda: [m for line in watch.err if text in (m := json.loads(line)["message"])])

            def get(path):
                url = logged("Metrics: ")[0].split()[-1].removesuffix("/metrics") + path
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                    return response.read().decode()

            watch.expect(channel="kept", state="live")
            watch.expect(channel="old", state="down")
            watch.until(lambda: 'airtally_audio_seconds_total{channel="kept"} 0.0' not in get("/metrics"))
            assert json.loads(get("/healthz"))["healthy"]
            path.write_text(f'{kept}[channels.new]\nulr = "http://u:secret-2@h/"')
            assert logged("channels.new.ulr is not a known key")
            path.write_text(f'{kept}[channels.new]\nurl = "{radio.url("s")}"')
            watch.expect(channel="new", state="live")
            watch.expect(channel="old", cause="stopped")
            assert 'channel="old"' not in get("/metrics")
            watch.process.send_signal(signal.SIGHUP)
            assert logged("0 added, 0 changed, 0 removed")
            watch.process.terminate()
            assert watch.wait() == 0
    assert [event["state"] for event in watch.events(channel="kept")] == ["connecting", "live", "down"]
    assert "secret" not in watch.output()


def test_standard_input_is_watched_to_its_end_and_other_commands_find_the_same_home(tmp_path, monkeypatch):
    monkeypatch.delenv("AIRTALLY_HOME")
    station.fill(Settings(tmp_path / "data"))
    (path := tmp_path / "c.toml").write_text('[settings]\nhome = "data"\n[channels.sdr]\nurl = "-"')

    def run(command, **options):
        done = subprocess.run([AIRTALLY, command, "--json", "--config", path], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    events = run("watch", input=sounds.write(tmp_path / "air.mp3", station.AIR, station.RATE).read_bytes())
    assert [event["reference"] for event in events if event["event"] == "ended"] == list(station.SPOTS)
    assert sorted(airing["reference"] for airing in run("airings")) == sorted(station.SPOTS)


def test_watch_stops_quietly_when_its_reader_has_gone():
    with (
        http_server(lambda handler: reply(handler, status=503)) as dead,
        subprocess.Popen([AIRTALLY, "watch", dead], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
    ):
        try:
            process.stdout.close()
            assert process.wait(PATIENCE_S) == 128 + signal.SIGPIPE
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
