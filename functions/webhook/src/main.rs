//! The Lambda function behind API Gateway.

use std::process::ExitCode;

use grantonce_webhook::lambda;

fn main() -> ExitCode {
    lambda::main(lambda::serve_api)
}
