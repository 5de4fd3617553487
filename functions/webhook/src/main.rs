//! The Lambda function behind API Gateway.

mod gateway;

use std::process::ExitCode;

use lambda_http::{lambda_runtime, service_fn};

fn main() -> ExitCode {
    grantonce_lambda::main(async |service| {
        let router = grantonce_service::router(service);
        lambda_runtime::run(service_fn(|event| gateway::invoke(router.clone(), event))).await
    })
}
