"""Detached and idempotent runs: a dropped connection neither loses a job nor runs it twice."""

import http.client
import json
import uuid
from contextlib import ExitStack, closing

import pytest
from client import NDJSON, Connection
from host import wait_until

CHANCE = {"argv": ["cat", "/proc/sys/kernel/random/uuid"]}
UNTIL_SIGNALLED = "trap 'echo after; exit 7' TERM; echo before; sleep 1000 & wait"


@pytest.fixture
def key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def finished(client, **fields):
    run_id = client.run(detach=True, **fields)["id"]
    client.follow(run_id).result()
    return run_id


def download(client, run_id, path):
    with client.request("GET", f"/v1/runs/{run_id}/files/{path}") as reply:
        assert reply.status == 200, reply.json()
        return reply.raw.read()


def test_a_detached_run_goes_on_and_can_be_followed_from_its_beginning(daemon):
    run_id = daemon.run(language="bash", code=UNTIL_SIGNALLED, detach=True)["id"]
    with daemon.follow(run_id) as leaves_early:
        leaves_early.until("before")
    assert daemon.get(f"/v1/runs/{run_id}") == {"id": run_id, "state": "running"}
    with daemon.follow(run_id) as stays:
        stays.until("before")
        daemon.call("POST", f"/v1/runs/{run_id}/signal")
        assert [event.get("data", event.get("exit_code")) for event in stays] == ["after\n", 7]
    result = daemon.get(f"/v1/runs/{run_id}")
    assert (result["state"], result["stdout"], result["exit_code"]) == (
        "finished",
        "before\nafter\n",
        7,
    )


def test_delete_cancels_and_forgets_only_when_asked_to(host, daemon):
    run_id = daemon.run(argv=["sleep", "1000"], detach=True)["id"]
    assert "running" in daemon.request("DELETE", f"/v1/runs/{run_id}?forget=true").error(409)
    assert daemon.request("DELETE", f"/v1/runs/{run_id}").status == 202
    assert daemon.follow(run_id).result()["reason"] == "cancelled"
    assert "finished" in daemon.request("DELETE", f"/v1/runs/{run_id}").error(409)
    assert daemon.request("DELETE", f"/v1/runs/{run_id}?forget=true").status == 200
    assert run_id in daemon.request("GET", f"/v1/runs/{run_id}").error(404)
    assert run_id not in host.sh(f"ls {host.home}/outputs")


def test_returned_files_can_be_downloaded(daemon):
    code = "mkdir d; seq 100000 >'d/é 1'; touch empty; echo noise"
    run_id = finished(daemon, language="bash", code=code, return_files=True)
    assert download(daemon, run_id, "d/%C3%A9%201").split() == [b"%d" % n for n in range(1, 100001)]
    assert download(daemon, run_id, "empty") == b""
    assert "no file" in daemon.request("GET", f"/v1/runs/{run_id}/files/d").error(404)


def test_a_whole_result_says_when_there_is_more(daemon):
    run_id = finished(daemon, argv=["sh", "-c", "yes | tr -d '\\n' | head -c 17M; exit 3"])
    result = daemon.get(f"/v1/runs/{run_id}")
    assert (result["truncated"], len(result["stdout"]), result["exit_code"]) == (True, 16 << 20, 3)
    assert sum(len(event.get("data", "")) for event in daemon.follow(run_id)) == 17 << 20


def test_unread_results_cannot_fill_the_daemons_memory(daemon):
    tenant = daemon.new_tenant()
    run_id = finished(tenant, argv=["head", "-c", "16M", "/dev/zero"])
    headers, uploads, statuses = {"X-API-Key": tenant.key, "Content-Length": str(30 << 20)}, [], []
    with ExitStack() as held:
        for step in range(10):
            if step < 8:  # These leave room for one reply, at far less cost than fourteen more.
                uploads.append(held.enter_context(closing(Connection(daemon.socket))))
                uploads[-1].request("POST", "/v1/runs", bytes(29 << 20), headers)
            else:
                reply = held.enter_context(tenant.request("GET", f"/v1/runs/{run_id}"))
                statuses.append(reply.status)
            for upload in uploads:
                upload.send(b" ")  # lest it be dropped as silent
    assert statuses == [200, 429]
    wait_until(lambda: tenant.request("DELETE", f"/v1/runs/{run_id}?forget=true").status == 200)


def test_a_run_that_was_not_kept_is_remembered_without_output(daemon):
    result = daemon.run(**CHANCE)
    path = f"/v1/runs/{result['id']}"
    assert daemon.get(path) | {"stdout": result["stdout"], "stderr": ""} == result | {
        "state": "finished"
    }
    assert "not kept" in daemon.request("GET", path, headers={"Accept": NDJSON}).error(409)


def test_stored_bytes_are_a_quota_that_deleting_gives_back(daemon):
    tenant = daemon.new_tenant(stored_mib=1)
    run_id = finished(tenant, argv=["head", "-c", "2M", "/dev/urandom"])
    assert tenant.get(f"/v1/runs/{run_id}")["reason"] == "output_limit"
    assert "stored_mib" in tenant.request("POST", "/v1/runs", CHANCE | {"detach": True}).error(403)
    tenant.call("DELETE", f"/v1/runs/{run_id}?forget=true")
    assert tenant.get(f"/v1/tenants/{tenant.name}")["used"]["stored_mib"] == 0
    assert tenant.get(f"/v1/runs/{finished(tenant, **CHANCE)}")["exit_code"] == 0


def test_a_file_that_was_cut_short_never_downloads_as_if_whole(daemon):
    tenant = daemon.new_tenant(stored_mib=1)
    run_id = finished(tenant, argv=["truncate", "-s", "2M", "big"], return_files=True)
    with pytest.raises(http.client.IncompleteRead):
        download(tenant, run_id, "big")


def test_nothing_of_a_kept_run_is_on_the_disk_in_the_clear(host, daemon):
    marker = uuid.uuid4().hex
    body = {"language": "bash", "code": f"echo {marker} | tee {marker}", "return_files": True}
    result = daemon.call("POST", "/v1/runs", body, {"Idempotency-Key": marker})
    refused = daemon.run(argv=["true"], files=[{"path": f"/proc/{marker}"}])
    assert marker in result["stdout"] and marker in refused["message"]
    places = f"{host.home}/outputs {host.home}/mayfly.db* {host.dir}/daemon.log"
    assert host.try_sh(f"grep -ral {marker} {places}")[:2] == [1, ""]


def test_changed_output_is_an_error_and_never_wrong_bytes(host, daemon):
    run_id = finished(daemon, **CHANCE)
    host.sh(f"printf XXXX | dd of={host.home}/outputs/{run_id} bs=1 seek=30 conv=notrunc")
    result = daemon.get(f"/v1/runs/{run_id}")
    assert (result["reason"], result["stdout"]) == ("vm_failed", "") and "changed" in result[
        "message"
    ]


def test_a_repeat_gets_the_first_answer(daemon, key):
    replies = [daemon.send("POST", "/v1/runs", CHANCE, key) for _ in range(4)]
    results = [reply().json() for reply in replies] + [daemon.call("POST", "/v1/runs", CHANCE, key)]
    assert results[0]["stdout"] and results == [results[0]] * 5


def test_a_retry_after_a_dropped_connection_joins_the_same_run(daemon, key):
    tenant, body = daemon.new_tenant(), {"language": "bash", "code": UNTIL_SIGNALLED}
    with tenant.request("POST", "/v1/runs", body, key | {"Accept": NDJSON}) as dropped:
        run_id = dropped.until("before")
    retry = tenant.send("POST", "/v1/runs", body, key)
    tenant.call("POST", f"/v1/runs/{run_id}/signal")
    result = retry().json()
    assert (result["id"], result["stdout"]) == (run_id, "before\nafter\n")
    assert tenant.get("/v1/usage")["usage"][0]["runs"] == 1


def test_a_key_belongs_to_one_request_and_one_tenant(daemon, key):
    first = daemon.call("POST", "/v1/runs", CHANCE, key)
    assert first["id"] in daemon.request("POST", "/v1/runs", {"argv": ["true"]}, key).error(409)
    assert daemon.new_tenant().call("POST", "/v1/runs", CHANCE, key)["stdout"] != first["stdout"]


def test_a_key_is_free_again_if_its_upload_was_cut(daemon, key):
    part = "--xx\r\nContent-Disposition: form-data; name="
    body = f'{part}"request"\r\n\r\n{json.dumps({"argv": ["wc", "-c", "a"]})}\r\n'
    body += f'{part}"f"; filename="a"\r\n\r\n{"x" * 500_000}\r\n--xx--\r\n'
    headers = key | {"Content-Type": "multipart/form-data; boundary=xx"}
    cut = Connection(daemon.socket)
    cut.request("POST", "/v1/runs", body[:-99_000], headers | {"Content-Length": str(len(body))})
    wait_until(daemon.sandboxes)
    cut.close()
    results = [daemon.call("POST", "/v1/runs", body, headers) for _ in range(2)]
    assert results[0] == results[1] and results[0]["stdout"] == "500000 a\n"


def test_results_expire(host):
    daemon = host.daemon("--keep-results", "2s")
    run_id = finished(daemon, **CHANCE)
    wait_until(lambda: daemon.request("GET", f"/v1/runs/{run_id}").status == 404)
    wait_until(lambda: host.sh(f"ls {host.home}/outputs") == "")
