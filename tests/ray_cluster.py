"""A two-node Ray cluster on loopback, in a process of its own. A line on its input kills the second node."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from trodden_jobs import loopback


@contextmanager
def two_nodes():
    with loopback.private_home() as home:
        variables = loopback.confined(home)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, Path(__file__).absolute()]
        with subprocess.Popen(command, env=os.environ | variables, cwd=home, **pipes) as process:

            def kill_node():
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "killed\n"

            addresses = json.loads(process.stdout.readline())
            yield SimpleNamespace(**addresses, variables=variables, kill_node=kill_node)


def _serve():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    from ray.cluster_utils import Cluster

    node = {"node_ip_address": loopback.HOST, "dashboard_agent_listen_port": 0, **loopback.node_options()}
    dashboard = {"include_dashboard": True, "dashboard_host": loopback.HOST, "dashboard_port": 0}
    cluster = Cluster(initialize_head=True, head_node_args=node | dashboard)
    try:
        second = cluster.add_node(**node)
        addresses = {"address": cluster.address, "dashboard": f"http://{cluster.webui_url}"}
        print(json.dumps(addresses), file=replies, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("killed", file=replies, flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    _serve()
