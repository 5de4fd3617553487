// The peer: the same purchase with AWS Lambda Powertools Idempotency, as its manual shows.
// The loop at the end stands in for Node's Lambda runtime, and does less than the real one.

import http from "node:http";
import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { DynamoDBPersistenceLayer } from "@aws-lambda-powertools/idempotency/dynamodb";
import { DynamoDBClient, UpdateItemCommand } from "@aws-sdk/client-dynamodb";

const client = new DynamoDBClient({});
const config = new IdempotencyConfig({ eventKeyJmesPath: "[PlayerId, PurchaseId]", expiresAfterSeconds: 365 * 86400 });
const persistenceStore = new DynamoDBPersistenceLayer({ tableName: "idempotency", awsSdkV3Client: client });

const grant = makeIdempotent(
  async (receipt) => {
    await client.send(
      new UpdateItemCommand({
        TableName: "wallets",
        Key: { id: { S: String(receipt.PlayerId) } },
        UpdateExpression: "ADD coins :coins",
        ExpressionAttributeValues: { ":coins": { N: "100" } },
      }),
    );
    return { decision: "PurchaseGranted" };
  },
  { persistenceStore, config },
);

async function handler(event, context) {
  config.registerLambdaContext(context);
  if (event.headers.authorization !== `Bearer ${process.env.LIVE}`) return { statusCode: 401, headers: {}, body: "{}" };
  try {
    return { statusCode: 200, headers: {}, body: JSON.stringify(await grant(JSON.parse(event.body))) };
  } catch (error) {
    return { statusCode: 503, headers: {}, body: JSON.stringify({ decision: "NotProcessedYet", message: error.message }) };
  }
}

const agent = new http.Agent({ keepAlive: true });

function runtime(method, path, body) {
  return new Promise((resolve, reject) => {
    const url = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation/${path}`;
    const request = http.request(url, { method, agent }, (response) => {
      let text = "";
      response.on("data", (chunk) => (text += chunk));
      response.on("end", () => resolve({ id: response.headers["lambda-runtime-aws-request-id"], text }));
    });
    request.on("error", reject).end(body);
  });
}

(async () => {
  for (;;) {
    const { id, text } = await runtime("GET", "next");
    // A function timeout of one second, after which Powertools lets a retry take the key.
    const result = await handler(JSON.parse(text), { getRemainingTimeInMillis: () => 1000 });
    await runtime("POST", `${id}/response`, JSON.stringify(result));
  }
})();
