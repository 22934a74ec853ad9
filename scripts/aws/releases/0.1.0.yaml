# The resources of 0.1.0's stack that hold data, as its template had them. Every later one must take them over.
AWSTemplateFormatVersion: "2010-09-09"
Resources:
  AdminToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The operator's token for fetchonce's admin API
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: due_pk, AttributeType: S}
        - {AttributeName: due_sk, AttributeType: S}
        - {AttributeName: list_pk, AttributeType: S}
        - {AttributeName: list_sk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema: [{AttributeName: due_pk, KeyType: HASH}, {AttributeName: due_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: list
          KeySchema: [{AttributeName: list_pk, KeyType: HASH}, {AttributeName: list_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        # A hit on a result's 30th day gets a token that works for 30 more.
        Rules:
          - {Id: results, Status: Enabled, Prefix: results/, ExpirationInDays: 62}
          - {Id: renders, Status: Enabled, Prefix: renders/, ExpirationInDays: 1}

  # Visibility is six times the consumer's timeout, as AWS advises. The sweep does not wait for it.
  JobsQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 1440
      RedrivePolicy: {deadLetterTargetArn: !GetAtt JobsDeadLetters.Arn, maxReceiveCount: 5}

  JobsDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  DeliveriesQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveriesDeadLetters.Arn, maxReceiveCount: 5}

  DeliveriesDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}
