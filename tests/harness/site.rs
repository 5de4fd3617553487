//! A folder with a config, and the binaries that run in it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    ops::Deref,
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Api, Aws};

pub const CONFIG: &str = r#"
[studios.acme]
storage = "sqlite:acme.db"
webhook_secrets = ["env:OLD_HOOK", "env:NEW_HOOK"]

[games.obby]
studio = "acme"
universe_id = 111
start_place_id = 222
sessions = true
defaults = { coins = 0, inventory = [] }

[games.obby.keys]
live = { role = "game", secret = "env:LIVE" }
desk = { role = "support", secret = "env:DESK" }
owner = { role = "admin", secret = "env:OWNER" }

[games.obby.products]
12345 = { effects = [{ add = "coins", amount = 100 }], refund = "clamp" }
67890 = { effects = [{ append = "inventory", value = { id = "sword", level = 1 }, max = 2 }] }
vip = { effects = [{ add = "coins", amount = 1000 }, { unlock = "passes.vip" }] }
999 = { gives = 12345 }
"#;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A binary built beside the running one; or the one that `GRANTONCE_BINARIES` (a search path)
/// holds.
pub fn binary(name: &str) -> PathBuf {
    let given = std::env::var_os("GRANTONCE_BINARIES").unwrap_or_default();
    let given = std::env::split_paths(&given)
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| [folder.join(name).join("bootstrap"), folder.join(name)]);
    let beside = std::env::current_exe()
        .unwrap()
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .collect::<Vec<_>>();
    given
        .chain(beside)
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not built: use tests/run"))
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: &str) {
        assert!(
            Command::new("kill")
                .args([signal, &self.0.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    /// A field of `/proc/PID/status` that is in kB, such as `VmRSS`.
    pub fn memory_kb(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        status
            .lines()
            .find(|line| line.starts_with(field))?
            .split_whitespace()
            .nth(1)?
            .parse()
            .ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

pub struct Server {
    pub api: Api,
    pub process: Process,
    pub stdout: BufReader<ChildStdout>,
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
        let url = stdout.by_ref().lines().find_map(|line| {
            Some(
                line.ok()?
                    .strip_prefix("Listening on ")?
                    .split(',')
                    .next()?
                    .to_owned(),
            )
        });
        Self {
            api: Api::new(&url.expect("the server did not start")),
            process,
            stdout,
        }
    }
}

/// A command that has finished.
#[derive(Debug)]
pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.success, "it succeeded: {}", self.stdout);
        self.stdout + &self.stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub struct Site {
    folder: TempDir,
    pub env: Vec<(&'static str, String)>,
}

impl Site {
    pub fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            env: Vec::new(),
        }
    }

    /// With its SQLite file made, unless the config is one that must be refused.
    pub fn new(config: &str) -> Self {
        let site = Self::without_store(config);
        if config.contains("sqlite:") {
            site.run(&["storage", "init"]);
        }
        site
    }

    pub fn without_store(config: &str) -> Self {
        let site = Self::empty();
        site.write("grantonce.toml", config);
        site
    }

    /// The same config on DynamoDB, with its table made.
    pub fn on_dynamodb(config: &str, aws: &Aws) -> Self {
        let mut site = Self::new(&config.replace("sqlite:acme.db", "dynamodb:purchases"));
        site.env.push(("AWS_ENDPOINT_URL", aws.url.clone()));
        site.run(&["storage", "init"]).ok();
        aws.take_calls();
        site
    }

    /// Runs a test on SQLite and then on DynamoDB.
    pub fn on_each_store(config: &str, test: impl Fn(&Self)) {
        test(&Self::new(config));
        test(&Self::on_dynamodb(config, &Aws::start()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("acme.db")).unwrap()
    }

    /// Nothing that it runs can reach AWS: the endpoint is on loopback even where no test listens.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.envs([
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "us-east-1"),
        ]);
        command.envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
        ]);
        for name in ["live", "desk", "owner", "old_hook", "new_hook"] {
            command.env(name.to_uppercase(), format!("{name}-secret"));
        }
        command.envs(self.env.clone()).stderr(
            File::options()
                .append(true)
                .create(true)
                .open(self.path("log"))
                .unwrap(),
        );
        command
    }

    /// A command that may have no more memory than the stack gives a function.
    pub fn capped(&self, name: &str) -> Command {
        let mut command = self.command("sh");
        command
            .args(["-c", r#"ulimit -d 262144 && exec "$0" "$@""#])
            .arg(binary(name));
        command
    }

    pub fn serve(&self) -> Server {
        Server::start(
            self.command(binary("grantonce"))
                .args(["serve", "--listen", "127.0.0.1:0"]),
        )
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with(arguments, "")
    }

    pub fn run_with(&self, arguments: &[&str], input: &str) -> Ran {
        self.write("stdin", input);
        let mut command = self.command(binary("grantonce"));
        let output = command
            .args(arguments)
            .stdin(File::open(self.path("stdin")).unwrap())
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            success: output.status.success(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
