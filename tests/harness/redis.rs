//! A real `redis-server`.

use std::{
    net::TcpStream,
    process::{Command, Stdio},
};

use crate::{Certificate, Process, eventually, listen};

pub struct Redis {
    pub url: String,
    pub process: Process,
}

impl Redis {
    /// With a certificate it speaks only TLS.
    pub fn start(tls: Option<&Certificate>) -> Self {
        let port = listen().1.to_string();
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--save", ""])
            .stdout(Stdio::null());
        match tls {
            None => command.args(["--port", &port]),
            Some(tls) => (command.args([
                "--port",
                "0",
                "--tls-port",
                &port,
                "--tls-auth-clients",
                "no",
            ]))
            .arg("--tls-cert-file")
            .arg(&tls.file)
            .arg("--tls-key-file")
            .arg(&tls.key_file),
        };
        let process = Process(
            command
                .spawn()
                .expect("redis-server is not installed: use tests/run"),
        );
        eventually(|| TcpStream::connect(format!("127.0.0.1:{port}")).ok());
        Self {
            url: format!(
                "{}://127.0.0.1:{port}",
                if tls.is_some() { "rediss" } else { "redis" }
            ),
            process,
        }
    }
}
