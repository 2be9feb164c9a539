#!/usr/bin/env python3
"""Runs a batch on the cluster that tests/kubernetes/run has started, and checks its results and its trail."""
import csv
import functools
import http.server
import json
import os
import pathlib
import ssl
import subprocess
import sys
import threading
import time

sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "support"))
import model_server  # noqa: E402

NODE = "198.51.100.1"
CLUSTER = pathlib.Path(os.environ["CLUSTER"])
IMAGE = os.environ["IMAGE"]
VOLUME, SITE = CLUSTER / "volume", CLUSTER / "site"
RESULTS = VOLUME / "results"
KEY = "key-from-the-secret"
REPOSITORY = f"http://{NODE}/shop.git"
MODEL_SCRIPT = """[{'round': 0, 'calls': [shell('echo agent >>README; env')]}, {'round': 1, 'text': 'Done.'}]"""
TEXT = "$(OPENAI_API_KEY) \"quoted\" <é> {{ braces }}"
TASKS = [
    {"name": "deleted", "command": f"echo up; until curl -sf http://{NODE}/go; do sleep 1; done"},
    {"name": "refused", "command": "curl -sf http://blocked.test/"},
    {"name": "fails", "command": "exit 3"},
    {"name": "uncloned", "command": "true", "repository": f"http://{NODE}/absent.git"},
    {"name": "text", "command": f"echo '{TEXT}' \"$WORD\""},
    {"name": "walls", "command": "ls -d /results /etc/postern/* /run/secrets 2>/dev/null; echo ${OPENAI_API_KEY-none}"},
    {"name": "from-volume", "command": "cat README", "repository": "shop.git"},
    *({"name": f"agent-{number}", "task": f"Add a line. {TEXT}"} for number in range(5)),
    *({"name": f"edit-{number}", "command": f"echo {number} >>README"} for number in range(8)),
]
passed = 0


def sh(*command, stdin=None, check=True):
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True, text=True)
    if check and done.returncode != 0:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect(claim, found, wanted=True):
    global passed
    if found != wanted:
        sys.exit(f"FAILED: {claim}: {found!r}, not {wanted!r}")
    passed += 1
    print("ok:", claim, flush=True)


def wait_for(what, condition):
    deadline = time.monotonic() + 1200
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: no {what}\n" + sh("kubectl", "get", "pods,events"))
        time.sleep(2)


def apply(kind, name, **fields):
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
    sh("kubectl", "apply", "-f", "-", stdin=json.dumps(manifest))


def get(*what):
    return json.loads(sh("kubectl", "get", "-o", "json", *what))


class Site(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def start_servers():
    source = CLUSTER / "shop"
    sh("git", "init", "-q", source)
    (source / "README").write_text("one\n")
    sh("git", "-C", source, "add", "README")
    sh("git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "one")
    for folder in SITE, VOLUME:
        sh("git", "clone", "-q", "--bare", source, folder / "shop.git")
    sh("git", "-C", SITE / "shop.git", "update-server-info")
    sh("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=model.test", "-addext",
       f"subjectAltName=IP:{NODE}", "-keyout", CLUSTER / "model.key", "-out", CLUSTER / "model.pem")
    (CLUSTER / "script").write_text(MODEL_SCRIPT)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CLUSTER / "model.pem", CLUSTER / "model.key")
    model = model_server.Server((NODE, 443), model_server.Handler)
    model.socket = context.wrap_socket(model.socket, server_side=True)
    model.script = model_server.Script(CLUSTER / "script", CLUSTER / "model.log")
    for server in model, http.server.ThreadingHTTPServer((NODE, 80), functools.partial(Site, directory=SITE)):
        threading.Thread(target=server.serve_forever, daemon=True).start()


def prepare_cluster():
    claim = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    node = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]}
    apply("PersistentVolume", "results", spec={
        **claim, "capacity": {"storage": "1Gi"}, "local": {"path": "/cluster/volume"},
        "nodeAffinity": {"required": node}})
    apply("PersistentVolumeClaim", "results", spec={**claim, "resources": {"requests": {"storage": "1Gi"}}})
    apply("Secret", "postern-keys", stringData={"OPENAI_API_KEY": KEY, "SSL_CERT_FILE": "/etc/ssl/model.pem"})
    apply("ConfigMap", "authority", data={"model.pem": (CLUSTER / "model.pem").read_text()})


def render(tasks, *flags):
    with open(CLUSTER / "tasks.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, ["name", "repository", "command", "task"])
        writer.writeheader()
        writer.writerows({"repository": REPOSITORY, **task} for task in tasks)
    (CLUSTER / "policy.json").write_text(json.dumps({"network": {"allow": [NODE]}}))
    return json.loads(sh("postern", "batch", "render", CLUSTER / "tasks.csv", "--image", IMAGE, "--volume", "results",
                         "--policy", CLUSTER / "policy.json", "--cpu", "500m", "--disk", "100Mi", *flags))


def run_batch():
    """The one edit stands for an image that trusts the model server's certificate."""
    manifest = render(TASKS, "--name", "twenty", "-o", "results", "-j", "4", "--env", "WORD=$(OPENAI_API_KEY)",
                      "--provider", "chat", "--model", "test-model", "--base-url", f"https://{NODE}/v1",
                      "--api-key-env", "OPENAI_API_KEY")
    pod = manifest["items"][-1]["spec"]["template"]["spec"]
    pod["volumes"].append({"name": "authority", "configMap": {"name": "authority"}})
    pod["containers"][0]["volumeMounts"].append(
        {"name": "authority", "mountPath": "/etc/ssl/model.pem", "subPath": "model.pem"})
    start = time.monotonic()
    sh("kubectl", "apply", "-f", "-", stdin=json.dumps(manifest))
    wait_for("first task", lambda: any(path.read_text() for path in RESULTS.glob(".attempts/deleted.*/stdout.txt")))
    sh("kubectl", "delete", "pod", "-l", "job-name=twenty,batch.kubernetes.io/job-completion-index=0")
    (SITE / "go").write_text("gone on\n")
    wait_for("end of the Job", lambda: get("job", "twenty")["status"].get("conditions"))
    expect("every pod succeeded in the end", get("job", "twenty")["status"].get("succeeded"), len(TASKS))
    print(f"The Job took {time.monotonic() - start:.0f} s.")


def output_of(name):
    return (RESULTS / name / "stdout.txt").read_text()


def check_results():
    results = [json.loads(path.read_text()) for path in RESULTS.rglob("result.json")]
    for name in sorted(result["name"] for result in results if result["status"]):
        print(f"{name} said: {(RESULTS / name / 'stderr.txt').read_text()!r}")
    expect("each task has one result", sorted(result["name"] for result in results),
           sorted(task["name"] for task in TASKS))
    expect("three failed, each in its own way",
           {result["name"]: result["status"] for result in results if result["status"]},
           {"refused": 22, "fails": 3, "uncloned": 125})
    expect("the deleted pod's task ran again", output_of("deleted"), "up\ngone on\n")
    expect("the deleted pod left its log", len(list(RESULTS.glob(".attempts/deleted.*/audit.jsonl"))), 1)
    expect("text stayed text", output_of("text"), f"{TEXT} $(OPENAI_API_KEY)\n")
    expect("a task sees no results, tasks or key", output_of("walls"), "none\n")
    expect("a relative path is in the volume", output_of("from-volume"), "one\n")
    expect("commands and agents left patches",
           all(f"\n+{line}\n" in (RESULTS / name / "changes.patch").read_text()
               for name, line in [("edit-7", 7), ("agent-0", "agent")]))
    requests = [record for line in open(CLUSTER / "model.log") if (record := json.loads(line))["event"] == "request"]
    expect("the model got the Secret's key",
           {request["headers"]["authorization"] for request in requests}, {f"Bearer {KEY}"})
    expect("and the task as typed, but no key in it",
           all(TEXT in request["text"] and KEY not in request["text"] for request in requests))
    walls = json.loads(open(RESULTS / "edit-0" / "audit.jsonl").readline())["walls"]
    expect("the broker and Landlock were up", walls["broker"] and walls["landlock"])


def check_trail():
    sh("postern", "audit", "verify", "--dir", RESULTS)
    sh("postern", "audit", "report", "--dir", RESULTS, "-o", CLUSTER / "report.html")
    expect("the logs verify, and the report shows the refusal", "blocked.test" in (CLUSTER / "report.html").read_text())


def check_doctor():
    """Each pod is the Job's, less one thing."""
    lacks = {
        "nothing": lambda pod, container: None,
        "procMount": lambda pod, container: container["securityContext"].pop("procMount"),
        "hostUsers": lambda pod, container: (pod.pop("hostUsers"), container["securityContext"].pop("procMount")),
        "seccompProfile": lambda pod, container: container["securityContext"].update(
            seccompProfile={"type": "RuntimeDefault"}),
        "runAsUser": lambda pod, container: pod.update(securityContext={"runAsUser": 0}),
        "volumeMounts": lambda pod, container: container.update(volumeMounts=[]),
    }
    for field, take_away in lacks.items():
        pod = render(TASKS)["items"][-1]["spec"]["template"]["spec"]
        container = pod["containers"][0]
        pod["volumes"] = [volume for volume in pod["volumes"] if "emptyDir" in volume]
        mounts = [mount for mount in container["volumeMounts"] if mount["name"] in ("scratch", "tmp")]
        container.update(command=["postern", "doctor"], args=[], volumeMounts=mounts)
        take_away(pod, container)
        apply("Pod", field.lower(), spec=pod)
    for field in lacks:
        wait_for("doctor", lambda: get("pod", field.lower())["status"]["phase"] in ("Succeeded", "Failed"))
        said = sh("kubectl", "logs", field.lower())
        expect(f"doctor, in a pod that lacks {field}", {name for name in lacks if name in said},
               {"nothing": set(), "hostUsers": {"hostUsers", "procMount"}}.get(field, {field}))
        expect("and its status", get("pod", field.lower())["status"]["phase"],
               "Succeeded" if field == "nothing" else "Failed")


def check_size():
    """Only the last pod starts; the Job, which would start them all, is checked and not stored."""
    tasks = [{"name": f"task-{number}", "repository": "shop.git", "command": f"echo {number} # <&> {'x' * 300}"}
             for number in range(10000)]
    manifest = render(tasks, "-o", "large")
    job = manifest["items"].pop()
    sh("kubectl", "apply", "--dry-run=server", "-f", "-", stdin=json.dumps(job))
    sh("kubectl", "apply", "-f", "-", stdin=json.dumps(manifest))
    pod = job["spec"]["template"]["spec"]
    pod["containers"][0]["env"].append({"name": "JOB_COMPLETION_INDEX", "value": "9999"})
    apply("Pod", "last", spec=pod)
    wait_for("last of 10,000", lambda: get("pod", "last")["status"]["phase"] in ("Succeeded", "Failed"))
    expect(f"10,000 tasks are accepted in {len(manifest['items'])} ConfigMaps, and the last runs",
           (VOLUME / "large" / "task-9999" / "stdout.txt").read_text(), "9999\n")


os.environ.update(XDG_CONFIG_HOME=str(CLUSTER / "config"), XDG_STATE_HOME=str(CLUSTER / "state"))
for step in start_servers, prepare_cluster, run_batch, check_results, check_trail, check_doctor, check_size:
    step()
print(f"{passed} passed, 0 failed")
