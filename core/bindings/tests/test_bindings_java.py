"""The Java provider: its own tests, and the JDK's TLS in a project outside the checkout."""

import re
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prerequisites import system_program

from core.bindings.tools import BUILD, JAVA, maven
from lastbyte.experiments import native

PROJECT = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>user</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies>{dependency}</dependencies>
  <build><sourceDirectory>.</sourceDirectory><plugins>{compiler}</plugins></build>
</project>"""
CORE_FUNCTIONS = {"x25519PublicKey", "x25519", "ed25519Expand", "ed25519Sign", "ed25519Verify"}
JDK_ARITHMETIC = {"XECOperations", "EdDSAOperations"}


@pytest.fixture(scope="module")
def installed():
    """What Maven says as it builds, tests and installs the provider."""
    system_program("mvn")
    return maven("install")


@pytest.fixture(scope="module")
def project(installed, tmp_path_factory):
    """Holds Fetch, compiled against the dependency that the manual gives, and an Ed25519 certificate."""
    folder = tmp_path_factory.mktemp("user")
    manual = (JAVA.parents[2] / "docs/bindings.md").read_text()
    compiler = r"<artifactId>maven-compiler-plugin</artifactId>\s*<version>.*?</version>"
    (folder / "pom.xml").write_text(
        PROJECT.format(
            dependency=re.search(r"<dependency>.*</dependency>", manual, re.DOTALL)[0],
            compiler=f"<plugin>{re.search(compiler, (JAVA / 'pom.xml').read_text())[0]}</plugin>",
        )
    )
    shutil.copy(Path(__file__).with_name("Fetch.java"), folder)
    maven("compiler:compile", cwd=folder)
    for command in (
        "req -config /dev/null -x509 -newkey ed25519 -noenc -subj /CN=peer -keyout key.pem -out cert.pem",
        "pkcs12 -export -inkey key.pem -in cert.pem -passout pass:secret -iter 1 -out store.p12",
    ):
        subprocess.run([native.OPENSSL, *command.split()], cwd=folder, check=True)
    return folder


def fetch(project, *arguments, options=()):
    (jar,) = (BUILD / "maven/lastbyte/lb25519").glob("*/*.jar")
    stores = [
        f"-Djavax.net.ssl.{store}Store{setting}"
        for store in ("key", "trust")
        for setting in ("=store.p12", "Password=secret")
    ]
    command = ["java", "-XX:TieredStopAtLevel=1", *stores, *options, "-cp", f"{jar}:target/classes", "Fetch"]
    return subprocess.run([*command, *arguments], cwd=project, capture_output=True, text=True, timeout=60)


def greet_one_client(listener, project):
    """OpenSSL, which asks for a certificate, so that the client signs as well as verifies."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=project / "cert.pem")
    context.load_cert_chain(project / "cert.pem", project / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    listener.settimeout(60)
    with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
        connection.sendall(connection.version().encode())
        connection.unwrap()


def who_worked(project, *arguments, options=()):
    """The JVM logs a native function when it is first called, and a class when it is first needed."""
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(greet_one_client, listener, project)
        logging = "-Xlog:jni+resolve=debug,class+init=info:file=log::filecount=0"
        done = fetch(project, str(listener.getsockname()[1]), *arguments, options=[logging, *options])
    log = (project / "log").read_text()
    assert done.returncode == 0, done.stderr
    ours = re.findall(r"Dynamic-linking native method lastbyte\.lb25519\.Core\.(\w+)", log)
    return done.stdout, {*ours, *(name for name in JDK_ARITHMETIC if f"/{name}'" in log)}


def test_provider_passes_its_own_tests(installed):
    assert re.search(r"Tests run: [1-9]\d+, Failures: 0, Errors: 0, Skipped: 0\n", installed)
    assert not re.search("in native method|native stream", installed)  # where -Xcheck:jni warns


def test_jdks_tls_runs_on_the_core_alone(project):
    assert who_worked(project, "preferred") == ("TLSv1.3", CORE_FUNCTIONS)
    assert who_worked(project) == ("TLSv1.3", JDK_ARITHMETIC)


def test_security_file_installs_the_provider_without_code(project):
    manual = (JAVA.parents[2] / "docs/bindings.md").read_text()
    (project / "user.security").write_text(re.search(r"```properties\n(.*?)```", manual, re.DOTALL)[1])
    options = ["-Djava.security.properties=user.security", "-Djdk.tls.client.protocols=TLSv1.2"]
    options += ["-Djdk.tls.namedGroups=x25519"]  # in TLS 1.2 the server chooses, and may take P-256
    assert who_worked(project, options=options) == ("TLSv1.2", CORE_FUNCTIONS)


def test_unusable_temporary_folder_is_named(project):
    done = fetch(project, "0", "preferred", options=[f"-Djava.io.tmpdir={project / 'missing'}"])
    assert "java.io.tmpdir must name a folder" in done.stderr
