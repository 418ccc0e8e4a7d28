//! rustls as a peer. FOLDER holds root.pem, chain.pem and key.pem.
//!
//!     rustls-peer server FOLDER GROUP        prints its loopback port, then answers one request
//!     rustls-peer client FOLDER GROUP PORT   fetches /bytes/1000 and prints the response
//!     rustls-peer time FOLDER GROUP          speaks the protocol of tls/bench/time_handshakes.c

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider, kx_group};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{pem::PemObject, CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::{
    ClientConfig, ClientConnection, ConnectionCommon, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const BODY_BYTES: usize = 1000;

fn provider(group: &str) -> Result<Arc<CryptoProvider>> {
    let group = match group {
        "X25519" => kx_group::X25519,
        "X25519MLKEM768" => kx_group::X25519MLKEM768,
        "SecP256r1MLKEM768" => kx_group::SECP256R1MLKEM768,
        "SecP384r1MLKEM1024" => kx_group::SECP384R1MLKEM1024,
        "MLKEM768" => kx_group::MLKEM768,
        "MLKEM1024" => kx_group::MLKEM1024,
        _ => return Err(format!("rustls has no group {group}").into()),
    };
    Ok(Arc::new(CryptoProvider {
        kx_groups: vec![group],
        cipher_suites: vec![cipher_suite::TLS13_AES_128_GCM_SHA256],
        ..default_provider()
    }))
}

fn server_config(folder: &Path, group: &str) -> Result<Arc<ServerConfig>> {
    let chain = CertificateDer::pem_file_iter(folder.join("chain.pem"))?.collect::<std::result::Result<_, _>>()?;
    let mut config = ServerConfig::builder_with_provider(provider(group)?)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(folder.join("key.pem"))?)?;
    config.send_tls13_tickets = 0;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    Ok(Arc::new(config))
}

fn client_config(folder: &Path, group: &str) -> Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(folder.join("root.pem"))?)?;
    let mut config = ClientConfig::builder_with_provider(provider(group)?)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

fn serve(config: Arc<ServerConfig>) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    let mut stream = StreamOwned::new(ServerConnection::new(config)?, listener.accept()?.0);
    for line in BufReader::new(&mut stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {BODY_BYTES}\r\n\r\n{}", "x".repeat(BODY_BYTES))?;
    stream.conn.send_close_notify();
    Ok(stream.flush()?)
}

fn fetch(config: Arc<ClientConfig>, port: u16) -> Result<()> {
    let connection = ClientConnection::new(config, "localhost".try_into()?)?;
    let mut stream = StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", port))?);
    write!(stream, "GET /bytes/{BODY_BYTES} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
    let mut response = Vec::new();
    stream.read_to_end(&mut response)?;
    Ok(io::stdout().write_all(&response)?)
}

/// Consumes the peer's flight from `wire` and leaves the answer there.
fn step<Side>(connection: &mut ConnectionCommon<Side>, wire: &mut Vec<u8>) -> Result<()> {
    let mut unread = wire.as_slice();
    while !unread.is_empty() {
        connection.read_tls(&mut unread)?;
        connection.process_new_packets()?;
    }
    wire.clear();
    while connection.wants_write() {
        connection.write_tls(wire)?;
    }
    Ok(())
}

fn time(client_config: Arc<ClientConfig>, server_config: Arc<ServerConfig>) -> Result<()> {
    let mut wire = Vec::new();
    for line in io::stdin().lines() {
        let (mut server_time, mut client_time) = (Duration::ZERO, Duration::ZERO);
        let mut last = Instant::now();
        let mut lap = || {
            let previous = std::mem::replace(&mut last, Instant::now());
            last - previous
        };
        for _ in 0..line?.parse()? {
            let mut client = ClientConnection::new(client_config.clone(), "localhost".try_into()?)?;
            step(&mut client, &mut wire)?;
            client_time += lap();
            let mut server = ServerConnection::new(server_config.clone())?;
            step(&mut server, &mut wire)?;
            server_time += lap();
            step(&mut client, &mut wire)?;
            assert!(!client.is_handshaking());
            drop(client);
            client_time += lap();
            step(&mut server, &mut wire)?;
            assert!(!server.is_handshaking() && wire.is_empty());
            drop(server);
            server_time += lap();
        }
        println!("{} {}", server_time.as_nanos(), client_time.as_nanos());
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["server", folder, group] => serve(server_config(folder.as_ref(), group)?),
        ["client", folder, group, port] => fetch(client_config(folder.as_ref(), group)?, port.parse()?),
        ["time", folder, group] => {
            time(client_config(folder.as_ref(), group)?, server_config(folder.as_ref(), group)?)
        }
        _ => Err("usage: rustls-peer server|client|time FOLDER GROUP [PORT]".into()),
    }
}
