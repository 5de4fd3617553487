//! A Luau VM, and the `host` table through which the fake Roblox reaches real things.

use std::{cell::RefCell, collections::HashMap, process::Command, rc::Rc};

use grantonce_tests::{Aws, CONFIG, Server, Site, root};
use mlua::{Error, FromLua, Lua, Table, Value, chunk::Compiler};

use super::json;

/// In a module of the client, text to replace, and what with.
pub type Patch = (&'static str, &'static str, &'static str);

pub struct Vm(Lua);

/// The commit of the last release.
const RELEASE: &str = "f9c9bd3";

/// Which client runs, with which specs.
#[derive(Clone, Copy)]
pub enum Source {
    Present,
    Patched(Patch),
    Released,
}

impl Source {
    fn read(self, path: &str) -> String {
        if let Self::Released = self {
            let mut git = Command::new("git");
            let shown = git
                .current_dir(root())
                .args(["show", &format!("{RELEASE}:{path}")])
                .output()
                .unwrap();
            assert!(
                shown.status.success(),
                "{path} is not in {RELEASE}; is the clone shallow?"
            );
            return String::from_utf8(shown.stdout).unwrap();
        }
        let text = std::fs::read_to_string(root().join(path));
        let text = text.unwrap_or_else(|error| panic!("{path}: {error}"));
        match self {
            Self::Patched((module, from, to)) if path.ends_with(&format!("src/{module}.luau")) => {
                assert!(text.contains(from), "{path} no longer has `{from}`");
                text.replacen(from, to, 1)
            }
            _ => text,
        }
    }
}

impl Vm {
    pub fn new(source: Source) -> Self {
        let lua = Lua::new();
        let compiled = RefCell::new(HashMap::new());
        // The client's source, run with the globals of one fake server.
        let client = move |lua: &Lua, (path, globals): (String, Table)| {
            let compile = || {
                let text = source.read(&format!("clients/roblox/{path}.luau"));
                Compiler::new().compile(text).unwrap()
            };
            let bytecode = compiled
                .borrow_mut()
                .entry(path.clone())
                .or_insert_with(compile)
                .clone();
            lua.load(&bytecode[..])
                .set_name(format!("={path}"))
                .set_environment(globals)
                .call::<Value>(())
        };
        let require = move |lua: &Lua, name: String| {
            if lua.named_registry_value::<Value>(&name)?.is_nil() {
                let module = lua
                    .load(source.read(&format!("tests/roblox/{name}.luau")))
                    .set_name(format!("={name}"))
                    .call::<Value>(())?;
                lua.set_named_registry_value(&name, module)?;
            }
            lua.named_registry_value::<Value>(&name)
        };
        let encode = |_: &Lua, value: Value| Ok(json::encode(&value, 0)?.to_string());
        let decode = |lua: &Lua, text: String| {
            json::decode(lua, &serde_json::from_str(&text).map_err(Error::external)?)
        };
        let read = move |_: &Lua, path: String| Ok(source.read(&path));
        let host = [
            ("read", lua.create_function(read)),
            ("client", lua.create_function(client)),
            ("encode", lua.create_function(encode)),
            ("decode", lua.create_function(decode)),
        ];
        lua.globals()
            .set(
                "host",
                lua.create_table_from(host.map(|(name, function)| (name, function.unwrap())))
                    .unwrap(),
            )
            .unwrap();
        lua.globals()
            .set("require", lua.create_function(require).unwrap())
            .unwrap();
        Self(lua)
    }

    pub fn with_service(self, storage: &str) -> Self {
        let games = &CONFIG[CONFIG.find("[games.obby]").unwrap()..];
        let config = CONFIG.replace("sqlite:acme.db", storage)
            + &games
                .replace("obby", "obby-test")
                .replace("111", "1")
                .replace("222", "2");
        let site = Site::new(&config);
        let service: Rc<RefCell<(Server, Site)>> = Rc::new(RefCell::new((site.serve(), site)));
        let lua = &self.0;
        let [a, b, c, d] = std::array::from_fn(|_| service.clone());

        let http = move |_: &Lua,
                         (method, path, authorization, body): (
            String,
            String,
            String,
            Option<String>,
        )| {
            let reply = a.borrow().0.raw(
                &method,
                &path,
                &[("authorization", &authorization)],
                body.unwrap_or_default().as_bytes(),
            );
            Ok((reply.status, reply.body.to_string()))
        };
        let command = move |_: &Lua, arguments: Vec<String>| {
            Ok(b.borrow()
                .1
                .run(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
                .ok())
        };
        let sql = move |_: &Lua, sql: String| {
            c.borrow()
                .1
                .sqlite()
                .execute_batch(&sql)
                .map_err(Error::external)
        };
        let move_to = move |_: &Lua, store: String| {
            let site = if store == "dynamodb" {
                Site::on_dynamodb(&config, &Aws::start())
            } else {
                Site::new(&config)
            };
            site.run_with(&["import"], &d.borrow().1.run(&["export"]).ok())
                .ok();
            *d.borrow_mut() = (site.serve(), site);
            Ok(())
        };
        let host: Table = lua.globals().get("host").unwrap();
        let functions = [
            lua.create_function(http),
            lua.create_function(command),
            lua.create_function(sql),
            lua.create_function(move_to),
        ];
        for (name, function) in ["http", "command", "sql", "moveTo"]
            .into_iter()
            .zip(functions)
        {
            host.set(name, function.unwrap()).unwrap();
        }
        self
    }

    pub fn require<T: FromLua>(&self, name: &str) -> mlua::Result<T> {
        self.0
            .globals()
            .get::<mlua::Function>("require")?
            .call(name)
    }
}
