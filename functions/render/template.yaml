AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: fetchonce's browser. It is a stack of its own, so that the main one needs no container engine.

Parameters:
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [arm64, x86_64]
    Description: It must be what sam build built for.
  SingleProcess:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Try true if the log says that the browser did not start.
  ConnectTo:
    Type: String
    Default: ""
    Description: Optional. The same as the main stack's.
  ResidentialProxy:
    Type: String
    Default: ""
    NoEcho: true
    Description: Optional. The same as the main stack's.

Resources:
  RenderFunction:
    Type: AWS::Serverless::Function
    Metadata:
      DockerContext: ../..
      Dockerfile: functions/render/Dockerfile
    Properties:
      PackageType: Image
      Architectures: [!Ref Architecture]
      Role: !GetAtt RenderRole.Arn
      MemorySize: 3008
      EphemeralStorage: {Size: 2048}
      Timeout: 200
      LoggingConfig: {LogFormat: JSON, LogGroup: !Ref RenderLogs}
      Environment:
        Variables:
          FETCHONCE_BROWSER_MEMORY: 2400
          FETCHONCE_BROWSER_SINGLE_PROCESS: !Ref SingleProcess
          FETCHONCE_CONNECT_TO: !Ref ConnectTo
          FETCHONCE_RESIDENTIAL_PROXY: !Ref ResidentialProxy

  RenderLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  # Chromium runs pages here with no sandbox, so the role can do nothing but write its own log.
  RenderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: render
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt RenderLogs.Arn

Outputs:
  RenderFunction:
    Description: Give this to the main stack as its RenderFunction
    Value: !GetAtt RenderFunction.Arn
