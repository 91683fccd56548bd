"""A broker that wants TLS, a client's certificate and a password."""

import asyncio

import pytest
from aiokafka.errors import KafkaError
from msgspec.structs import replace

from broker import Broker, free_port
from certificates import write_certificate
from runners import Noter, OnKafka, approval, tick
from trodden.events import Topic
from trodden_services.fleet.settings import KafkaSettings, Secret
from trodden_services.fleet.topics import create_topics


@pytest.mark.kafka
def test_a_service_works_over_tls_and_sasl_and_only_with_the_right_ones(tmp_path):
    files, port, controller = write_certificate(tmp_path), free_port(), free_port()
    (tmp_path / "both").write_bytes(files["key_file"].read_bytes() + files["certificate_file"].read_bytes())
    secure = f"127.0.0.1:{free_port()}"
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_fleet="sesame";'
    broker = Broker(
        tmp_path,
        f"controller.quorum.voters=1@127.0.0.1:{controller}",
        f"listeners=CLIENTS://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},SECURE://{secure}",
        "listener.security.protocol.map=CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL",
        "sasl.enabled.mechanisms=PLAIN",
        f"listener.name.secure.plain.sasl.jaas.config={login}",
        "listener.name.secure.ssl.client.auth=required",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={tmp_path / 'both'}",
        "ssl.truststore.type=PEM",
        f"ssl.truststore.location={files['certificate_file']}",
        port=port,
    )
    kafka = KafkaSettings(
        servers=(secure,),
        partitions=1,
        tls=True,
        ca_file=files["certificate_file"],
        **files,
        sasl_mechanism="PLAIN",
        username="fleet",
        password=Secret("sesame"),
    )
    with broker:
        asyncio.run(create_topics(kafka))
        runner = OnKafka(kafka)
        runner.run([lambda: Noter([Topic.CASES], answer=approval)], [tick("a")])
        assert runner.read(Topic.EVIDENCE) == [approval(tick("a"))]
        for wrong in {"password": Secret("barley")}, {"ca_file": None}, {"certificate_file": None}:
            with pytest.raises(KafkaError):
                asyncio.run(create_topics(replace(kafka, **wrong)))
