AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: grantonce, which grants each paid game purchase exactly once

Parameters:
  TableName:
    Type: String
    Default: grantonce
    Description: The table to create. The config's `storage` must be "dynamodb:" and this name.
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: What the packages in target/lambda were built for.
  AlarmEmail:
    Type: String
    Default: ""
    Description: Where alarms go. AWS sends a confirmation there first.
  RequestsPerSecond:
    Type: Number
    Default: 200
    MinValue: 1
    Description: The API's throttle, which also caps the bill.
  LogDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 90, 180, 365]
  SecretsPath:
    Type: String
    Default: /grantonce
    AllowedPattern: (/[\w.-]+)+
    Description: The functions may read the SSM parameters under this path.
  EventBusName:
    Type: String
    Default: default
    Description: The bus that the relay may put events on.
  StudioRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The `role` of each studio whose table is in its own account.
  OtherTableArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Other tables of this account that the config names, in any Region.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Only for a Redis inside a VPC. The subnets need a route to DynamoDB, SSM and the sinks.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""

Conditions:
  HasEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasRoles: !Not [!Equals [!Join ["", !Ref StudioRoleArns], ""]]
  HasOtherTables: !Not [!Equals [!Join ["", !Ref OtherTableArns], ""]]
  HasVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Environment:
      Variables:
        GRANTONCE_CONFIG: /var/task/grantonce.toml
    VpcConfig: !If
      - HasVpc
      - SubnetIds: !Ref SubnetIds
        SecurityGroupIds: !Ref SecurityGroupIds
      - !Ref AWS::NoValue

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Ref TableName
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      StreamSpecification: { StreamViewType: NEW_IMAGE }
      TimeToLiveSpecification: { AttributeName: ttl, Enabled: true }

  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestsPerSecond

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/grantonce-webhook
      Role: !GetAtt ApiRole.Arn
      Timeout: 6
      LoggingConfig: { LogGroup: !Ref ApiLogs }
      Events:
        Everything:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi }

  RelayFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/grantonce-relay
      Role: !GetAtt RelayRole.Arn
      Timeout: 300
      LoggingConfig: { LogGroup: !Ref RelayLogs }
      Events:
        ParkedWork:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  Notices:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref RelayFunction
      EventSourceArn: !GetAtt Table.StreamArn
      StartingPosition: TRIM_HORIZON
      BatchSize: 100
      FunctionResponseTypes: [ReportBatchItemFailures]
      FilterCriteria:
        Filters:
          - Pattern: '{"dynamodb": {"NewImage": {"notice": {"S": [{"exists": true}]}}}}'
      # Work that fails is parked in the table, so a batch waits only while the relay cannot run or reach the table.
      # The stream forgets after 24 hours. Giving up first leaves a trace in the queue, and an alarm.
      MaximumRecordAgeInSeconds: 79200
      DestinationConfig:
        OnFailure: { Destination: !GetAtt GivenUp.Arn }

  GivenUp:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref LogDays }

  RelayLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref LogDays }

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      ManagedPolicyArns: !If
        - HasVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaENIManagementAccess"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: calls
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query", "dynamodb:BatchWriteItem"]
                Resource: !If
                  - HasOtherTables
                  - !Split [",", !Join [",", [!GetAtt Table.Arn, !Join [",", !Ref OtherTableArns]]]]
                  - !GetAtt Table.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${SecretsPath}/*
              - !If
                - HasRoles
                - { Effect: Allow, Action: "sts:AssumeRole", Resource: !Ref StudioRoleArns }
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ApiLogs.Arn

  RelayRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      ManagedPolicyArns: !If
        - HasVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaENIManagementAccess"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: calls
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query", "dynamodb:BatchWriteItem"]
                Resource: !If
                  - HasOtherTables
                  - !Split [",", !Join [",", [!GetAtt Table.Arn, !Join [",", !Ref OtherTableArns]]]]
                  - !GetAtt Table.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${SecretsPath}/*
              - !If
                - HasRoles
                - { Effect: Allow, Action: "sts:AssumeRole", Resource: !Ref StudioRoleArns }
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt RelayLogs.Arn
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${EventBusName}
              - Effect: Allow
                Action: ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"]
                Resource: !GetAtt Table.StreamArn
              - { Effect: Allow, Action: "dynamodb:ListStreams", Resource: "*" }
              - { Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt GivenUp.Arn }

  Alarms:
    Type: AWS::SNS::Topic

  AlarmMail:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: { TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref AlarmEmail }

  DeferredReceipts:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A player has paid and is waiting. See DeferredReceipts in docs/operating.md.
      Namespace: grantonce
      MetricName: DeferredReceipts
      Dimensions: [{ Name: Function, Value: !Ref ApiFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  OwedGrants:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A grant is stored but the game cannot take it. See OwedGrants in docs/operating.md.
      Namespace: grantonce
      MetricName: OwedGrants
      Dimensions: [{ Name: Function, Value: !Ref ApiFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ServerErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Requests are answered with 5xx. See ServerErrors in docs/operating.md.
      Namespace: grantonce
      MetricName: ServerErrors
      Dimensions: [{ Name: Function, Value: !Ref ApiFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  KeptWebhooks:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A notification from Roblox could not be acted on. See KeptWebhooks in docs/operating.md.
      Namespace: grantonce
      MetricName: KeptWebhooks
      Dimensions: [{ Name: Function, Value: !Ref ApiFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SnapshotFallbacks:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Redis is failing, so each beat is a durable save. See SnapshotFallbacks in docs/operating.md.
      Namespace: grantonce
      MetricName: SnapshotFallbacks
      Dimensions: [{ Name: Function, Value: !Ref ApiFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  RelayFailures:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Events, gifts or erasures are failing, and are parked. See RelayFailures in docs/operating.md.
      Namespace: grantonce
      MetricName: RelayFailures
      Dimensions: [{ Name: Function, Value: !Ref RelayFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApiDown:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The function cannot start or crashes. See ApiDown in docs/operating.md.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref ApiFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  RelayStuck:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The relay is more than 15 minutes behind the table. See RelayStuck in docs/operating.md.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{ Name: FunctionName, Value: !Ref RelayFunction }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 900000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  EventsGivenUp:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The relay could not follow the table for 22 hours. See EventsGivenUp in docs/operating.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt GivenUp.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

Outputs:
  Url:
    Description: The client's `url`. The support page is at /console.
    Value: !Sub https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  AlarmTopic:
    Value: !Ref Alarms
