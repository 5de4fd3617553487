//! A real `redis-server`.

use std::{
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
};

use crate::{Certificate, Process, eventually, listen};

pub struct Redis {
    pub url: String,
    pub process: Process,
    port: String,
}

impl Redis {
    /// With a certificate it speaks only TLS.
    pub fn start(tls: Option<&Certificate>) -> Self {
        Self::start_with(Command::new("redis-server"), tls)
    }

    /// Three nodes that share the slots. Their files go in `folder`.
    pub fn cluster(folder: &Path) -> [Self; 3] {
        let buses = [(); 3].map(|()| listen().1.to_string());
        let nodes = buses.each_ref().map(|bus| {
            let mut command = Command::new("redis-server");
            command.current_dir(folder).args([
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                bus,
                "--cluster-config-file",
                bus,
            ]);
            Self::start_with(command, None)
        });
        for (node, slots) in nodes.iter().zip(["0 5000", "5001 11000", "11001 16383"]) {
            node.ask(&format!("cluster addslotsrange {slots}"));
            node.ask(&format!(
                "cluster meet 127.0.0.1 {} {}",
                nodes[0].port, buses[0]
            ));
        }
        let is_ready = |node: &Self| node.ask("cluster info").contains("cluster_state:ok");
        eventually(|| nodes.iter().all(is_ready).then_some(()));
        nodes
    }

    pub fn ask(&self, command: &str) -> String {
        let mut client = Command::new("redis-cli");
        client
            .args(["-h", "127.0.0.1", "-p", &self.port])
            .args(command.split(' '));
        String::from_utf8(client.output().unwrap().stdout).unwrap()
    }

    fn start_with(mut command: Command, tls: Option<&Certificate>) -> Self {
        let port = listen().1.to_string();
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
            port,
        }
    }
}
