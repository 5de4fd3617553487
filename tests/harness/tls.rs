//! TLS on loopback.

use std::{path::PathBuf, sync::Arc};

use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::{RUNTIME, listen};

/// A self-signed certificate for 127.0.0.1.
pub struct Certificate {
    /// For `SSL_CERT_FILE`.
    pub file: PathBuf,
    pub key_file: PathBuf,
    _folder: TempDir,
}

impl Certificate {
    pub fn generate() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("cert.pem");
        let key_file = folder.path().join("key.pem");
        std::fs::write(&file, made.cert.pem()).unwrap();
        std::fs::write(&key_file, made.signing_key.serialize_pem()).unwrap();
        Self {
            file,
            key_file,
            _folder: folder,
        }
    }

    /// Puts TLS in front of a port, and returns the HTTPS URL.
    pub fn in_front_of(&self, port: u16) -> String {
        let chain = vec![PemObject::from_pem_file(&self.file).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&self.key_file).unwrap();
        #[expect(deprecated, reason = "ring is the only provider in this build")]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap();
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        let (listener, front) = listen();
        RUNTIME.spawn(async move {
            while let Ok((outer, _)) = listener.accept().await {
                let acceptor = acceptor.clone();
                tokio::spawn(async move {
                    let mut inner = TcpStream::connect(("127.0.0.1", port)).await?;
                    outer.set_nodelay(true).and(inner.set_nodelay(true))?;
                    tokio::io::copy_bidirectional(&mut acceptor.accept(outer).await?, &mut inner)
                        .await
                });
            }
        });
        format!("https://127.0.0.1:{front}")
    }
}
