openapi: 3.1.0
info:
  title: Mayfly
  version: 0.1.0
  description: >-
    Runs each task in a microVM of its own. The daemon listens on a Unix socket, where its owner
    needs no key, and on TCP if asked to. Where a field `k`
    holds bytes, `k_base64` holds them exactly: give either in a request; a reply adds the second
    whenever the bytes are not UTF-8. In a request, null is the same as leaving a field out. Every
    reply has an `X-Request-Id`, which the daemon's log uses too.
servers:
  - url: http://localhost
security: [{ bearer: [] }, { apiKey: [] }, {}]

paths:
  /v1/runs:
    get:
      operationId: listRuns
      summary: The last 100 runs that ended, newest first
      description: They are kept in memory, so a restart forgets them.
      parameters: [{ $ref: "#/components/parameters/IfNoneMatch" }]
      responses:
        "200":
          description: As of a second ago at most.
          headers:
            ETag: { required: true, schema: { type: string } }
            Mayfly-Event-Id: { $ref: "#/components/headers/EventId" }
          content: { application/json: { schema: { $ref: "#/components/schemas/RecentRuns" } } }
        "304": { $ref: "#/components/responses/Unchanged" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createRun
      summary: Run one task in a fresh VM
      description: >-
        The run ends with its connection, unless it has `detach` or an `Idempotency-Key`.
        `Accept: application/x-ndjson` streams its events.
        `Upgrade: mayfly-stream` switches to the framed stream that docs/api.md describes.
      parameters:
        - { name: Idempotency-Key, in: header, schema: { type: string, minLength: 1, maxLength: 255 } }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/RunRequest" }
          multipart/form-data:
            schema:
              type: object
              description: The request comes first. Every further part is stored under its file name.
              required: [request]
              properties:
                request: { $ref: "#/components/schemas/RunRequest" }
              additionalProperties: { type: string, format: binary }
      responses:
        "101":
          description: The connection now carries frames.
          headers:
            Mayfly-Run-Id: { schema: { $ref: "#/components/schemas/Id" } }
        "200":
          description: The task ran, with any outcome.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/RunReply" }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/RunEvent" }
        "202":
          description: The detached run has been started.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Running" }
        "429": { $ref: "#/components/responses/Busy" }
        default: { $ref: "#/components/responses/Error" }

  /v1/runs/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    get:
      operationId: getRun
      summary: A run's state or result; as a stream, a kept run's events from the beginning
      responses:
        "101": { description: The connection now carries frames. }
        "200":
          description: Output and files are there if the run was kept.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Running"
                  - $ref: "#/components/schemas/Finished"
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/RunEvent" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteRun
      summary: Cancel a run (202) or, if asked to, forget a finished one and its output (200)
      parameters: [{ name: forget, in: query, schema: { type: boolean, default: false } }]
      responses:
        "200": { $ref: "#/components/responses/Done" }
        "202": { $ref: "#/components/responses/Accepted" }
        default: { $ref: "#/components/responses/Error" }

  /v1/runs/{id}/signal:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: signalRun
      summary: Signal a run's process group
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                signal: { type: [integer, "null"], minimum: 1, maximum: 64, default: 15 }
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: { $ref: "#/components/responses/Error" }

  /v1/runs/{id}/files/{path}:
    parameters:
      - $ref: "#/components/parameters/Id"
      - { name: path, in: path, required: true, schema: { $ref: "#/components/schemas/FolderPath" }, description: May have slashes. }
    get:
      operationId: downloadFile
      summary: A file that a finished, kept run returned
      responses:
        "200":
          description: Its bytes. If it may not be whole, the reply breaks off.
          content:
            application/octet-stream: {}
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces:
    post:
      operationId: createWorkspace
      summary: Make an empty workspace
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties: { name: { $ref: "#/components/schemas/Given" } }
      responses:
        "201": { $ref: "#/components/responses/Workspace" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listWorkspaces
      summary: The tenant's workspaces, by name
      responses:
        "200": { $ref: "#/components/responses/Workspaces" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    get:
      operationId: getWorkspace
      summary: One workspace
      responses:
        "200": { $ref: "#/components/responses/Workspace" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteWorkspace
      summary: Destroy a workspace and all its versions
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}/versions:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    get:
      operationId: listVersions
      summary: Its versions, newest first
      parameters:
        - { name: before, in: query, schema: { type: integer, minimum: 1, maximum: 4294967295 } }
        - $ref: "#/components/parameters/Limit"
      responses:
        "200": { $ref: "#/components/responses/Versions" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: pruneVersions
      summary: Forget old versions now
      parameters:
        - { name: before, in: query, schema: { type: integer, minimum: 1, maximum: 4294967295 } }
      responses:
        "200": { $ref: "#/components/responses/Workspace" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}/revert:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    post:
      operationId: revertWorkspace
      summary: Make a new version with an old one's files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [version]
              properties: { version: { type: integer, minimum: 1 } }
      responses:
        "200": { $ref: "#/components/responses/Commit" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}/entries:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    get:
      operationId: listWorkspaceTop
      summary: What the top folder holds
      parameters:
        - $ref: "#/components/parameters/Version"
        - { name: recursive, in: query, schema: { type: boolean, default: false } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/After"
      responses:
        "200": { $ref: "#/components/responses/WorkspaceEntries" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}/entries/{path}:
    parameters: [{ $ref: "#/components/parameters/Given" }, { $ref: "#/components/parameters/Path" }]
    get:
      operationId: listWorkspaceFolder
      summary: What a folder holds, or a file itself
      parameters:
        - $ref: "#/components/parameters/Version"
        - { name: recursive, in: query, schema: { type: boolean, default: false } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/After"
      responses:
        "200": { $ref: "#/components/responses/WorkspaceEntries" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}/files:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    get:
      operationId: getWorkspaceTree
      summary: All files, on the framed stream
      parameters:
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/ToFrames"
      responses:
        "101": { description: The connection now carries frames. }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: putWorkspaceFiles
      summary: Commit many files, as parts or on the framed stream
      requestBody:
        content:
          multipart/form-data:
            schema: { type: object, additionalProperties: { type: string, format: binary } }
      responses:
        "101": { description: The connection now carries frames. }
        "200": { $ref: "#/components/responses/Commit" }
        default: { $ref: "#/components/responses/Error" }

  /v1/workspaces/{name}/files/{path}:
    parameters: [{ $ref: "#/components/parameters/Given" }, { $ref: "#/components/parameters/Path" }]
    get:
      operationId: getWorkspaceFile
      summary: A file's bytes or, on the framed stream, a folder
      parameters:
        - $ref: "#/components/parameters/Version"
        - { name: Range, in: header, schema: { type: string } }
        - { name: If-Range, in: header, schema: { type: string } }
      responses:
        "101": { description: The connection now carries frames. }
        "200": { $ref: "#/components/responses/Bytes" }
        "206": { $ref: "#/components/responses/Bytes" }
        "416": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: putWorkspaceFile
      summary: Commit one file, folder or link
      parameters:
        - { name: type, in: query, schema: { enum: [file, directory, symlink] } }
        - { name: mode, in: query, schema: { type: integer, minimum: 0, maximum: 511 } }
        - { name: mtime, in: query, schema: { type: integer } }
        - { name: target, in: query, schema: { type: string } }
      requestBody: { content: { application/octet-stream: {} } }
      responses:
        "200": { $ref: "#/components/responses/Commit" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteWorkspaceFile
      summary: Commit the removal of a file or folder
      parameters:
        - { name: recursive, in: query, schema: { type: boolean, default: false } }
      responses:
        "200": { $ref: "#/components/responses/Commit" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes:
    post:
      operationId: createSandbox
      summary: Make a sandbox that lasts
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                template: { anyOf: [{ $ref: "#/components/schemas/Given" }, { type: "null" }] }
                packages: { anyOf: [{ $ref: "#/components/schemas/Packages" }, { type: "null" }] }
                cpus: { type: [integer, "null"], minimum: 1, maximum: 32 }
                memory_mib: { type: [integer, "null"], minimum: 64, maximum: 262144 }
                disk_mib: { type: [integer, "null"], minimum: 64, maximum: 262144 }
                env: { $ref: "#/components/schemas/Env" }
                secrets: { $ref: "#/components/schemas/SecretNames" }
                workspace: { anyOf: [{ $ref: "#/components/schemas/Mount" }, { type: "null" }] }
                timeout_s: { anyOf: [{ $ref: "#/components/schemas/Seconds" }, { type: "null" }] }
                labels: { anyOf: [{ $ref: "#/components/schemas/Labels" }, { type: "null" }] }
                network: { anyOf: [{ $ref: "#/components/schemas/Network" }, { type: "null" }] }
                on_timeout: { enum: [kill, pause, null] }
                pause_memory: { type: [boolean, "null"] }
                auto_resume: { type: [boolean, "null"] }
      responses:
        "201": { $ref: "#/components/responses/Sandbox" }
        "429": { $ref: "#/components/responses/Busy" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listSandboxes
      summary: List sandboxes and runs by age; `label.KEY=VALUE` filters by label
      parameters:
        - name: state
          in: query
          explode: false
          schema: { type: array, items: { $ref: "#/components/schemas/Sandbox/properties/state" } }
        - { name: kind, in: query, schema: { enum: [run, sandbox] } }
        - { name: template, in: query, schema: { type: string } }
        - { name: order, in: query, schema: { enum: [asc, desc] } }
        - $ref: "#/components/parameters/Limit"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Cursor" }, description: The last page's `next`. }
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": { $ref: "#/components/responses/Sandboxes" }
        "304": { $ref: "#/components/responses/Unchanged" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    get:
      operationId: getSandbox
      summary: One sandbox or run
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateSandbox
      summary: Set its deadline, its labels, its network or what its deadline does
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                timeout_s: { anyOf: [{ $ref: "#/components/schemas/Seconds" }, { type: "null" }] }
                labels: { anyOf: [{ $ref: "#/components/schemas/Labels" }, { type: "null" }] }
                network: { anyOf: [{ $ref: "#/components/schemas/Network" }, { type: "null" }] }
                on_timeout: { enum: [kill, pause, null] }
                pause_memory: { type: [boolean, "null"] }
                auto_resume: { type: [boolean, "null"] }
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: killSandbox
      summary: Commit its workspace and destroy it
      parameters:
        - { name: discard, in: query, schema: { type: boolean, default: false } }
      responses:
        "200": { $ref: "#/components/responses/Killed" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/pause:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: pauseSandbox
      summary: Store it, and end its VM
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                memory: { type: [boolean, "null"], default: true }
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/resume:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: resumeSandbox
      summary: Let it go on
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                timeout_s: { anyOf: [{ $ref: "#/components/schemas/Seconds" }, { type: "null" }] }
                memory: { type: [boolean, "null"], default: true }
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        "429": { $ref: "#/components/responses/Busy" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/commit:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: commitSandbox
      summary: Commit what it has written to its workspace
      responses:
        "200": { $ref: "#/components/responses/Committed" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/fork:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: forkSandbox
      summary: Make copies that go on from this moment
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                count: { type: [integer, "null"], minimum: 1, maximum: 100, default: 1 }
                timeout_s: { anyOf: [{ $ref: "#/components/schemas/Seconds" }, { type: "null" }] }
      responses:
        "201": { $ref: "#/components/responses/Forks" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/snapshots:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: createSnapshot
      summary: Store it under a name, for others to start from
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/Given" }
                memory: { type: [boolean, "null"], default: true }
      responses:
        "201": { $ref: "#/components/responses/Snapshot" }
        default: { $ref: "#/components/responses/Error" }

  /v1/snapshots:
    get:
      operationId: listSnapshots
      summary: The tenant's snapshots, oldest first
      responses:
        "200": { $ref: "#/components/responses/Snapshots" }
        default: { $ref: "#/components/responses/Error" }

  /v1/snapshots/{name}:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    delete:
      operationId: deleteSnapshot
      summary: Delete a snapshot
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/templates:
    post:
      operationId: createTemplate
      summary: Save a running sandbox as a template, in place of any of that name
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name, sandbox]
              properties:
                name: { $ref: "#/components/schemas/Given" }
                sandbox: { $ref: "#/components/schemas/Id" }
                env: { $ref: "#/components/schemas/Env" }
                user: { $ref: "#/components/schemas/Text", maxLength: 255 }
                cwd: { $ref: "#/components/schemas/Text", pattern: "^/" }
                memory: { type: [boolean, "null"], default: false }
      responses:
        "201": { $ref: "#/components/responses/Template" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listTemplates
      summary: The stock templates, then the tenant's
      responses:
        "200":
          description: The list.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [templates]
                properties:
                  templates: { type: array, items: { $ref: "#/components/schemas/Template" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/templates/{name}:
    parameters: [{ $ref: "#/components/parameters/Given" }]
    get:
      operationId: getTemplate
      summary: One template
      responses:
        "200": { $ref: "#/components/responses/Template" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteTemplate
      summary: Delete a template, and the packages cached on it
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/packages:
    get:
      operationId: listPackageSets
      summary: The tenant's cached packages, the least recently used first
      responses:
        "200":
          description: The list.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [package_sets]
                properties:
                  package_sets: { type: array, items: { $ref: "#/components/schemas/PackageSet" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/packages/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    delete:
      operationId: deletePackageSet
      summary: Drop a set from the cache
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/secrets:
    get:
      operationId: listSecrets
      summary: The names of the caller's secrets
      responses:
        "200":
          description: By name. No route gives a value.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [secrets]
                properties:
                  secrets: { type: array, items: { $ref: "#/components/schemas/Secret" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/secrets/{name}:
    parameters:
      - { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/SecretName" } }
    put:
      operationId: setSecret
      summary: Make or replace a secret
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [value]
              properties:
                value: { type: string, pattern: "^[^\\x00]+$", description: At most 64 KiB. }
      responses:
        "200":
          description: It is on disk, and any old value is not.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Secret" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteSecret
      summary: Destroy a secret
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/master-key/rotate:
    post:
      operationId: rotateMasterKey
      summary: Replace the master key in the home
      description: A key that is kept elsewhere is 409; docs/backup.md says how to rotate that.
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/backup:
    post:
      operationId: backUp
      summary: All of the daemon's state, sealed under the caller's key
      parameters:
        - { $ref: "#/components/parameters/BackupKey" }
      responses:
        "200":
          description: The stream that docs/backup.md describes. If it fails, the reply is broken off.
          content:
            application/octet-stream: {}
        default: { $ref: "#/components/responses/Error" }

  /v1/restore:
    post:
      operationId: restore
      summary: Replace all of the daemon's state with a backup
      parameters:
        - { $ref: "#/components/parameters/BackupKey" }
        - name: force
          in: query
          description: Without it, a home that holds anything is 409.
          schema: { type: boolean, default: false }
      requestBody:
        required: true
        content:
          application/octet-stream: {}
      responses:
        "202":
          description: It is whole and on disk. The daemon ends all VMs and connections, and starts again.
          content:
            application/json:
              schema: { type: object, additionalProperties: false }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: awaitRestore
      summary: Whether the state that answers is the restored one
      description: 503 from a restore's 202 until the daemon has started again.
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/commands:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: createCommand
      summary: Start a command in a sandbox
      description: >-
        Unless it has `background`, it ends with its connection. It streams as a run does; see
        docs/commands.md.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/CommandRequest" } } }
      responses:
        "101":
          description: The connection now carries frames.
          headers:
            Mayfly-Command-Id: { schema: { $ref: "#/components/schemas/Id" } }
        "200": { $ref: "#/components/responses/CommandOutput" }
        "201":
          description: It runs in the background.
          content: { application/json: { schema: { $ref: "#/components/schemas/ListedCommand" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listCommands
      summary: The commands that are running or lately finished, oldest first
      responses:
        "200":
          description: Without their output.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [commands]
                properties:
                  commands: { type: array, items: { $ref: "#/components/schemas/ListedCommand" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/commands/{command}:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Command" }]
    get:
      operationId: getCommand
      summary: A command with the output that is kept; as a stream, also the rest as it happens
      parameters:
        - { name: from, in: query, schema: { type: integer, minimum: 0, maximum: 4611686018427387903 } }
        - { name: wait, in: query, schema: { type: boolean, default: false } }
      responses:
        "101": { description: The connection now carries frames. }
        "200": { $ref: "#/components/responses/CommandOutput" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: killCommand
      summary: End a command and all that it started
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/commands/{command}/signal:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Command" }]
    post:
      operationId: signalCommand
      summary: Signal a command's process group
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                signal: { type: [integer, "null"], minimum: 1, maximum: 64, default: 15 }
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/commands/{command}/stdin:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Command" }]
    post:
      operationId: feedCommand
      summary: Give a command input
      parameters:
        - { name: close, in: query, schema: { type: boolean, default: false } }
      requestBody: { content: { application/octet-stream: {} } }
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/commands/{command}/resize:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Command" }]
    post:
      operationId: resizeCommand
      summary: Change the size of a command's terminal
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Terminal" } } }
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/execute:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: execute
      summary: Run code in a context, which keeps its state
      description: A hang-up interrupts the code. See docs/interpreter.md.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/ExecutionRequest" } } }
      responses:
        "200":
          description: Whatever the code did. As lines, each is one event.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Execution" } }
            application/x-ndjson: { schema: { $ref: "#/components/schemas/ExecutionEvent" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/contexts:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: createContext
      summary: Start a context
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                language: { anyOf: [{ $ref: "#/components/schemas/ContextLanguage" }, { type: "null" }] }
                cwd: { $ref: "#/components/schemas/Text" }
      responses:
        "201":
          description: It is up.
          content: { application/json: { schema: { $ref: "#/components/schemas/Context" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listContexts
      summary: The default contexts, and then the others, oldest first
      responses:
        "200":
          description: The list.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [contexts]
                properties:
                  contexts: { type: array, items: { $ref: "#/components/schemas/Context" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/contexts/{context}:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Context" }]
    delete:
      operationId: deleteContext
      summary: End a context; a default one is only emptied
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/contexts/{context}/interrupt:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Context" }]
    post:
      operationId: interruptContext
      summary: Interrupt the code that is running, and keep the state
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/contexts/{context}/restart:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Context" }]
    post:
      operationId: restartContext
      summary: Start a context again, empty
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/files:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/GuestPath" }, { $ref: "#/components/parameters/GuestUser" }]
    get:
      operationId: readSandboxFile
      summary: A file's bytes; on the framed stream, a whole folder
      parameters: [{ $ref: "#/components/parameters/Follow" }]
      responses:
        "101": { description: The connection now carries frames. }
        "200":
          description: If the guest fails, the reply breaks off.
          content: { application/octet-stream: {} }
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: writeSandboxFile
      summary: Write a file, which takes its name once it is whole
      parameters:
        - { name: mode, in: query, schema: { type: integer, minimum: 0, maximum: 511 } }
        - { name: mtime, in: query, schema: { type: integer, minimum: 1, maximum: 4294967295 } }
      requestBody: { content: { application/octet-stream: {} } }
      responses:
        "200": { $ref: "#/components/responses/GuestEntry" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: writeSandboxFolder
      summary: "Put files in a folder; needs `Upgrade: mayfly-stream`"
      parameters: [{ $ref: "#/components/parameters/ToFrames" }]
      responses:
        "101": { description: The connection now carries frames. }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removeSandboxFile
      summary: Remove a file or a folder
      parameters: [{ $ref: "#/components/parameters/GuestRecursive" }]
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/stat:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/GuestPath" }, { $ref: "#/components/parameters/GuestUser" }]
    get:
      operationId: statSandboxFile
      summary: A file's entry
      parameters: [{ $ref: "#/components/parameters/Follow" }]
      responses:
        "200": { $ref: "#/components/responses/GuestEntry" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/entries:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/GuestPath" }, { $ref: "#/components/parameters/GuestUser" }]
    get:
      operationId: listSandboxFolder
      summary: What a folder holds, by name
      parameters:
        - { name: depth, in: query, schema: { type: integer, minimum: 1, maximum: 64, default: 1 } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 1000 } }
        - $ref: "#/components/parameters/After"
      responses:
        "200":
          description: While there is more, `next` is the `after` of the next page.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [entries]
                properties:
                  entries: { type: array, items: { $ref: "#/components/schemas/GuestEntry" } }
                  next: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/folders:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: makeSandboxFolder
      summary: Make a folder, and any above it
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/GuestFile", unevaluatedProperties: false } } }
      responses:
        "201": { $ref: "#/components/responses/GuestEntry" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/move:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: moveSandboxFile
      summary: Give a file or a folder another path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/GuestFile"
              unevaluatedProperties: false
              properties:
                to: { $ref: "#/components/schemas/GuestPath" }
                to_base64: { $ref: "#/components/schemas/GivenBase64" }
      responses:
        "200": { $ref: "#/components/responses/GuestEntry" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/watch:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/GuestPath" }, { $ref: "#/components/parameters/GuestUser" }]
    get:
      operationId: watchSandboxFolder
      summary: The changes in a folder, as they happen
      parameters: [{ $ref: "#/components/parameters/GuestRecursive" }]
      responses:
        "200":
          description: One a line. `started` is the first.
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - { additionalProperties: false, required: [type], properties: { type: { const: started } } }
                  - $ref: "#/components/schemas/Change"
                  - $ref: "#/components/schemas/ErrorLine"
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/watchers:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    post:
      operationId: createWatcher
      summary: Begin to keep the changes in a folder
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/GuestFile"
              unevaluatedProperties: false
              properties:
                recursive: { type: [boolean, "null"], default: false }
      responses:
        "201":
          description: It lasts until it is removed.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [id]
                properties:
                  id: { $ref: "#/components/schemas/Id" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/watchers/{watcher}:
    parameters:
      - { $ref: "#/components/parameters/Id" }
      - { name: watcher, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }
    get:
      operationId: pollWatcher
      summary: The changes since the last call
      responses:
        "200":
          description: Up to 1,000.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [events]
                properties:
                  events: { type: array, items: { $ref: "#/components/schemas/Change" } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteWatcher
      summary: Remove a watcher
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/ports/{port}:
    parameters: [{ $ref: "#/components/parameters/Id" }, { $ref: "#/components/parameters/Port" }]
    get:
      operationId: connectToPort
      summary: "A TCP connection to a server in the sandbox; needs `Upgrade: mayfly-port`"
      parameters: [{ name: Upgrade, in: header, required: true, schema: { const: mayfly-port } }]
      responses:
        "101": { description: The connection now carries that one's bytes. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/proxy/{port}/{path}:
    parameters:
      - { $ref: "#/components/parameters/Id" }
      - { $ref: "#/components/parameters/Port" }
      - { name: path, in: path, required: true, description: "May have slashes, or be empty.", schema: { type: string } }
    get:
      operationId: proxyToPort
      summary: Pass a request to a server in the sandbox
      description: Any other method does the same, and WebSockets pass.
      responses:
        default:
          description: The server's reply if it has `Mayfly-Proxied`, and else an error.
          content: { "*/*": {}, application/json: { schema: { $ref: "#/components/schemas/Error" } } }

  /v1/status:
    get:
      operationId: getStatus
      summary: Version, acceleration and capacity
      responses:
        "200":
          description: The daemon's state.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Error" }

  /v1/vms:
    get:
      operationId: listVms
      summary: Every run and sandbox with what it uses, oldest first
      description: No guest is woken for it. A run is listed once it is half a second old. An age is the time since `created_at`.
      parameters: [{ $ref: "#/components/parameters/IfNoneMatch" }]
      responses:
        "200":
          description: As of a second ago at most.
          headers:
            ETag: { required: true, schema: { type: string } }
            Mayfly-Event-Id: { $ref: "#/components/headers/EventId" }
          content: { application/json: { schema: { $ref: "#/components/schemas/Vms" } } }
        "304": { $ref: "#/components/responses/Unchanged" }
        default: { $ref: "#/components/responses/Error" }

  /v1/vms/{id}/console:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    get:
      operationId: getConsole
      summary: The end of what a guest's kernel and agent wrote to the console
      description: As of the VM's last sample. It is empty before the first, and while a sandbox is paused.
      responses:
        "200":
          description: The guest chose these bytes, so show them as text.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [console]
                properties:
                  console: { type: string }
                  console_base64: { $ref: "#/components/schemas/Base64" }
        default: { $ref: "#/components/responses/Error" }

  /v1/history:
    get:
      operationId: getHistory
      summary: Throughput, latency and load over the last 30 minutes
      description: A sample is added every 10 seconds.
      parameters: [{ $ref: "#/components/parameters/IfNoneMatch" }]
      responses:
        "200":
          description: As of a second ago at most.
          headers:
            ETag: { required: true, schema: { type: string } }
            Mayfly-Event-Id: { $ref: "#/components/headers/EventId" }
          content: { application/json: { schema: { $ref: "#/components/schemas/History" } } }
        "304": { $ref: "#/components/responses/Unchanged" }
        default: { $ref: "#/components/responses/Error" }

  /v1/events:
    get:
      operationId: followEvents
      summary: What happens to VMs and runs, as it happens
      parameters:
        - name: after
          in: query
          description: An event's `id`, or a `Mayfly-Event-Id`. Without it the stream begins now.
          schema: { $ref: "#/components/schemas/EventId" }
        - name: follow
          in: query
          description: If false, the reply ends once it has caught up.
          schema: { type: boolean, default: true }
      responses:
        "200":
          description: One a line. The first is `started`, or `reset` if events were missed.
          content: { application/x-ndjson: { schema: { $ref: "#/components/schemas/Event" } } }
        "429": { $ref: "#/components/responses/Busy" }
        default: { $ref: "#/components/responses/Error" }

  /v1/drain:
    post:
      operationId: startDrain
      summary: Refuse new work, and empty the host
      description: Asking again changes the options.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                sandboxes: { enum: [pause, wait, null], default: pause }
      responses:
        "202": { $ref: "#/components/responses/Drain" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getDrain
      summary: How far a drain has come
      responses:
        "200": { $ref: "#/components/responses/Drain" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: undoDrain
      summary: Take work again
      responses:
        "200": { $ref: "#/components/responses/Drain" }
        default: { $ref: "#/components/responses/Error" }

  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      description: A key with the role `dashboard` is enough. docs/monitoring.md lists them.
      responses:
        "200":
          description: The text format, version 0.0.4.
          content: { "text/plain; version=0.0.4; charset=utf-8": {} }
        default: { $ref: "#/components/responses/Error" }

  /healthz:
    get:
      operationId: getHealth
      summary: Whether the daemon is alive
      security: []
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /readyz:
    get:
      operationId: getReadiness
      summary: Whether it takes new work
      description: If not, 503 with the cause.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/usage:
    get:
      operationId: getUsage
      summary: Each tenant's use in a period
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - { name: from, in: query, schema: { $ref: "#/components/schemas/DateOrTime" }, description: Included. }
        - { name: to, in: query, schema: { $ref: "#/components/schemas/DateOrTime" }, description: Left out. }
      responses:
        "200":
          description: A row for each tenant that had any.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Usage" }
        default: { $ref: "#/components/responses/Error" }

  /v1/audit:
    get:
      operationId: getAudit
      summary: Who did what, oldest first
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Cursor" }, description: A `seq`. }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Audit" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tenants:
    get:
      operationId: listTenants
      summary: The tenants that the caller can see
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [tenants]
                properties:
                  tenants: { type: array, items: { $ref: "#/components/schemas/Tenant" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createTenant
      summary: Add a tenant
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/Name" }
                quotas: { anyOf: [{ $ref: "#/components/schemas/Quotas" }, { type: "null" }] }
      responses:
        "201": { $ref: "#/components/responses/Tenant" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tenants/{name}:
    parameters: [{ name: name, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }]
    get:
      operationId: getTenant
      summary: A tenant's quotas, and its use of them
      responses:
        "200": { $ref: "#/components/responses/Tenant" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateTenant
      summary: Change the quotas that are named
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                quotas: { anyOf: [{ $ref: "#/components/schemas/Quotas" }, { type: "null" }] }
      responses:
        "200": { $ref: "#/components/responses/Tenant" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteTenant
      summary: Cancel its runs, revoke its keys and destroy what it has stored
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys:
    get:
      operationId: listKeys
      summary: The API keys in force
      responses:
        "200":
          description: Without their secrets.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [keys]
                properties:
                  keys:
                    type: array
                    items: { $ref: "#/components/schemas/Key", unevaluatedProperties: false }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createKey
      summary: Make an API key
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                role: { enum: [tenant, dashboard, operator, null], default: tenant }
                tenant: { anyOf: [{ $ref: "#/components/schemas/Name" }, { type: "null" }] }
                label: { $ref: "#/components/schemas/Text", maxLength: 200, description: In bytes. }
              anyOf:
                - { required: [tenant], properties: { role: { enum: [tenant, null] }, tenant: { type: string } } }
                - { required: [role], properties: { role: { const: dashboard } } }
                - { required: [role], properties: { role: { const: operator }, tenant: { type: "null" } } }
      responses:
        "201":
          description: The only time that its secret is shown.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Key"
                unevaluatedProperties: false
                required: [secret]
                properties:
                  secret: { type: string, pattern: "^e2b_[0-9a-f]{40}$" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    delete:
      operationId: revokeKey
      summary: Revoke an API key
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/session:
    post:
      operationId: beginSession
      summary: Trade a key or a ticket for a secret that expires
      description: >-
        A session lasts 12 hours, and may do what its key may, except what is for operators alone.
        A ticket lasts 5 minutes, and is good for one such request. Both end with their key.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ticket: { type: [boolean, "null"], default: false, description: Make a ticket instead. }
      responses:
        "201":
          description: Send `secret` as you would a key.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [secret, role, expires_at]
                properties:
                  secret: { type: string, pattern: "^mfs_[0-9a-f]{40}$" }
                  role: { enum: [tenant, dashboard, operator] }
                  tenant: { $ref: "#/components/schemas/Name", description: Whose its runs are. }
                  expires_at: { $ref: "#/components/schemas/Time" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: endSession
      summary: End the session that asks
      description: A key is no session, and gets 403.
      responses:
        "200": { $ref: "#/components/responses/Done" }
        default: { $ref: "#/components/responses/Error" }

  /v1/shutdown:
    post:
      operationId: shutDown
      summary: Take no new work, let runs finish, and exit
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                force: { type: [boolean, "null"], default: false, description: Cancel the runs. }
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: { $ref: "#/components/responses/Error" }

  /v1/openapi.yaml:
    get:
      operationId: getDescription
      summary: This description
      responses:
        "200":
          description: The description that the daemon was built with.
          content:
            application/yaml: {}
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    apiKey: { type: apiKey, in: header, name: X-API-Key }

  headers:
    EventId:
      description: Follow `/v1/events` after this to miss no later change. Some that the list already has may come again.
      schema: { $ref: "#/components/schemas/EventId" }

  parameters:
    IfNoneMatch: { name: If-None-Match, in: header, schema: { type: string }, description: An earlier `ETag`. }
    Given: { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/Given" } }
    Path: { name: path, in: path, required: true, schema: { type: string }, description: May have slashes. }
    Version: { name: version, in: query, schema: { type: integer, minimum: 1, maximum: 4294967295 } }
    Limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 1000 } }
    After: { name: after, in: query, schema: { $ref: "#/components/schemas/PageToken" }, description: The last page's `next`. }
    Tenant: { name: tenant, in: query, schema: { $ref: "#/components/schemas/Name" } }
    Id: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }
    BackupKey:
      name: Mayfly-Backup-Key
      in: header
      required: true
      description: 32 random bytes, in hexadecimal. The daemon does not keep it.
      schema: { type: string, pattern: "^[0-9a-fA-F]{64}$" }
    Command: { name: command, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }
    Context: { name: context, in: path, required: true, description: "An id, or a language for its default context.", schema: { type: string } }
    Port: { name: port, in: path, required: true, schema: { type: integer, minimum: 1, maximum: 65535 } }
    GuestPath: { name: path, in: query, required: true, description: "Absolute, or from the user's home.", schema: { $ref: "#/components/schemas/GuestPath" } }
    GuestUser: { name: user, in: query, schema: { $ref: "#/components/schemas/Text", type: string, maxLength: 255, default: user } }
    GuestRecursive: { name: recursive, in: query, schema: { type: boolean, default: false } }
    ToFrames: { name: Upgrade, in: header, required: true, schema: { const: mayfly-stream } }
    Follow: { name: follow, in: query, schema: { type: boolean, default: false } }

  responses:
    Accepted:
      description: It is under way.
      content:
        application/json:
          schema: { type: object, additionalProperties: false }
    Unchanged:
      description: It is still what that `ETag` came with.
    Drain:
      description: What is left.
      content: { application/json: { schema: { $ref: "#/components/schemas/Drain" } } }
    Done:
      description: It is done.
      content:
        application/json:
          schema: { type: object, additionalProperties: false }
    Tenant:
      description: The tenant.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Tenant" }
    Workspace:
      description: The workspace.
      content: { application/json: { schema: { $ref: "#/components/schemas/Workspace" } } }
    Workspaces:
      description: The list.
      content: { application/json: { schema: { $ref: "#/components/schemas/Workspaces" } } }
    Versions:
      description: The list.
      content: { application/json: { schema: { $ref: "#/components/schemas/Versions" } } }
    WorkspaceEntries:
      description: A page of them.
      content: { application/json: { schema: { $ref: "#/components/schemas/WorkspaceEntries" } } }
    Commit:
      description: It is on disk.
      content: { application/json: { schema: { $ref: "#/components/schemas/Commit", required: [version], unevaluatedProperties: false } } }
    Bytes:
      description: If the stored data is damaged, the reply breaks off.
      content: { application/octet-stream: {} }
    Sandbox:
      description: The sandbox.
      content: { application/json: { schema: { $ref: "#/components/schemas/Sandbox" } } }
    Sandboxes:
      description: A page of them. No guest is woken for it.
      headers:
        ETag: { required: true, schema: { type: string }, description: "Weak: it stays while only ages change." }
      content: { application/json: { schema: { $ref: "#/components/schemas/Sandboxes" } } }
    Killed:
      description: It is gone.
      content: { application/json: { schema: { $ref: "#/components/schemas/Killed" } } }
    Committed:
      description: It is on disk.
      content: { application/json: { schema: { $ref: "#/components/schemas/Committed" } } }
    Forks:
      description: Each child, or why it failed.
      content: { application/json: { schema: { $ref: "#/components/schemas/Forks" } } }
    Snapshot:
      description: The snapshot.
      content: { application/json: { schema: { $ref: "#/components/schemas/Snapshot" } } }
    Snapshots:
      description: The list.
      content: { application/json: { schema: { $ref: "#/components/schemas/Snapshots" } } }
    Template:
      description: The template.
      content: { application/json: { schema: { $ref: "#/components/schemas/Template" } } }
    CommandOutput:
      description: The command with its output.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Command"
            unevaluatedProperties: false
            required: [stdout, stderr]
            properties:
              truncated: { const: true, description: Ask again from `output_bytes`. }
              stdout: { type: string }
              stdout_base64: { $ref: "#/components/schemas/Base64" }
              stderr: { type: string }
              stderr_base64: { $ref: "#/components/schemas/Base64" }
        application/x-ndjson:
          schema:
            description: One a line. `started` is the first, and `exit` or `error` the last.
            oneOf:
              - $ref: "#/components/schemas/Command"
                unevaluatedProperties: false
                required: [type]
                properties:
                  type: { enum: [started, exit] }
              - additionalProperties: false
                required: [type, data]
                properties:
                  type: { enum: [stdout, stderr] }
                  data: { type: string }
                  data_base64: { $ref: "#/components/schemas/Base64" }
              - $ref: "#/components/schemas/ErrorLine"
    GuestEntry:
      description: The file as it is now.
      content: { application/json: { schema: { $ref: "#/components/schemas/GuestEntry" } } }
    Busy:
      description: There is no room now.
      headers:
        Retry-After: { required: true, schema: { type: integer } }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Error:
      description: The message names the cause.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }

  schemas:
    Id: { type: string, pattern: "^[a-z0-9]+$" }
    Base64: { type: string, contentEncoding: base64 }
    GivenBase64:
      type: [string, "null"]
      contentEncoding: base64
      pattern: "^([A-Za-z0-9+/]{4}|[\\r\\n])*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?[\\r\\n]*$"
    Text: { type: [string, "null"], pattern: "^[^\\x00]*$" }
    Arguments: { type: [array, "null"], items: { $ref: "#/components/schemas/Text", type: string } }
    Env:
      type: [object, "null"]
      propertyNames: { pattern: "^[^=\\x00]+$" }
      additionalProperties: { $ref: "#/components/schemas/Text", type: string }
    SecretNames: { type: [array, "null"], items: { $ref: "#/components/schemas/SecretName" } }
    PageToken: { type: string, maxLength: 5334, pattern: "^([A-Za-z0-9_-]{4})*([A-Za-z0-9_-][AQgw]|[A-Za-z0-9_-]{2}[AEIMQUYcgkosw048])?$" }
    FolderPath: { type: string, maxLength: 4000, pattern: "^[^\\x00]*$", not: { pattern: '(^|/)\.\.(/|$)' } }
    Cursor: { type: integer, minimum: 0, maximum: 9223372036854775807 }
    Name: { type: string, pattern: "^[a-z0-9][a-z0-9-]{0,62}$" }
    Time: { type: string, format: date-time }
    DateOrTime: { anyOf: [{ type: string, format: date }, { $ref: "#/components/schemas/Time" }] }
    Limit: { type: [integer, "null"], minimum: 0, maximum: 2147483647, description: Null is no limit. }
    Count: { type: integer, minimum: 0 }

    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message]
          properties:
            code:
              enum: [invalid_request, unauthorized, forbidden, quota_exceeded, not_found,
                     method_not_allowed, conflict, too_large, busy, internal, unavailable, disk_full,
                     damaged, bad_gateway, draining]
            message: { type: string }

    File:
      type: object
      additionalProperties: false
      properties:
        path: { type: string, description: "Relative to /home/user, or absolute; no `..`." }
        path_base64: { $ref: "#/components/schemas/Base64" }
        type: { enum: [file, directory, symlink], default: file }
        mode: { type: integer, minimum: 0, maximum: 511 }
        mtime: { type: integer, description: Seconds since 1970. }
        mtime_ns: { type: integer, minimum: 0, maximum: 999999999 }
        size: { $ref: "#/components/schemas/Count", readOnly: true }
        target: { type: string, description: Of a link. }
        target_base64: { $ref: "#/components/schemas/Base64" }
        content: { type: string }
        content_base64: { $ref: "#/components/schemas/Base64" }

    GivenFile:
      type: object
      additionalProperties: false
      properties:
        path: { type: [string, "null"], description: "Relative to /home/user, or absolute; no `..`." }
        path_base64: { $ref: "#/components/schemas/GivenBase64" }
        type: { enum: [file, directory, symlink, null], default: file }
        mode: { type: [integer, "null"], minimum: 0, maximum: 511 }
        mtime: { type: [integer, "null"], description: Seconds since 1970. }
        mtime_ns: { type: [integer, "null"], minimum: 0, maximum: 999999999 }
        target: { type: [string, "null"], description: Of a link. }
        target_base64: { $ref: "#/components/schemas/GivenBase64" }
        content: { type: [string, "null"] }
        content_base64: { $ref: "#/components/schemas/GivenBase64" }

    RunRequest:
      type: object
      description: Has `code`, or else `argv`.
      anyOf: [{ required: [code] }, { required: [code_base64] }, { required: [argv] }]
      additionalProperties: false
      properties:
        code: { type: [string, "null"] }
        code_base64: { $ref: "#/components/schemas/GivenBase64" }
        language: { enum: [python, node, bash, null], description: "By default, from the #! line or `filename`." }
        filename: { $ref: "#/components/schemas/Text", description: "Saves the code under this name, and runs that file." }
        args: { $ref: "#/components/schemas/Arguments" }
        argv: { $ref: "#/components/schemas/Arguments", minItems: 1 }
        env: { $ref: "#/components/schemas/Env" }
        stdin: { type: [string, "null"] }
        stdin_base64: { $ref: "#/components/schemas/GivenBase64" }
        files: { type: [array, "null"], items: { $ref: "#/components/schemas/GivenFile" } }
        return_files: { type: [boolean, "null"], default: false }
        timeout_s: { type: [number, "null"], exclusiveMinimum: 0, maximum: 86400, default: 300 }
        cpus: { type: [integer, "null"], minimum: 1, maximum: 32, default: 1 }
        memory_mib: { type: [integer, "null"], minimum: 64, maximum: 262144, default: 512 }
        disk_mib: { type: [integer, "null"], minimum: 64, maximum: 262144, default: 2048 }
        template: { anyOf: [{ $ref: "#/components/schemas/Given" }, { type: "null" }] }
        packages: { anyOf: [{ $ref: "#/components/schemas/Packages" }, { type: "null" }] }
        network: { anyOf: [{ $ref: "#/components/schemas/Network" }, { type: "null" }] }
        detach: { type: [boolean, "null"], default: false }
        prestarted:
          type: [boolean, "null"]
          default: true
          description: False starts the interpreter afresh, with a hash seed and a layout of its own.
        secrets: { $ref: "#/components/schemas/SecretNames" }
        workspace: { anyOf: [{ $ref: "#/components/schemas/Mount" }, { type: "null" }] }

    RunResult:
      type: object
      required: [id, reason, exit_code]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        reason:
          enum: [exited, signaled, timeout, out_of_memory, output_limit, cancelled, vm_failed]
        exit_code: { type: integer, minimum: 0, maximum: 255 }
        signal: { type: integer }
        workspace: { $ref: "#/components/schemas/MountReport" }
        network: { $ref: "#/components/schemas/NetworkReport" }
        message: { type: string }
        console: { type: string, description: The guest's last words. }
        console_base64: { $ref: "#/components/schemas/Base64" }
        prestarted: { const: true, description: An interpreter that was waiting ran the code. }
        usage:
          type: object
          additionalProperties: false
          required: [wall_ms, cpu_ms, peak_memory_bytes]
          properties:
            wall_ms: { $ref: "#/components/schemas/Count" }
            cpu_ms: { $ref: "#/components/schemas/Count" }
            peak_memory_bytes: { $ref: "#/components/schemas/Count" }

    Running:
      additionalProperties: false
      required: [id, state]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        state: { const: running }

    RunReply:
      $ref: "#/components/schemas/RunWithOutput"
      unevaluatedProperties: false
      required: [stdout, stderr]

    Finished:
      $ref: "#/components/schemas/RunWithOutput"
      unevaluatedProperties: false
      required: [state]
      properties:
        state: { const: finished }

    RunWithOutput:
      $ref: "#/components/schemas/RunResult"
      properties:
        truncated: { const: true, description: A kept run has more than a whole reply holds. }
        stdout: { type: string }
        stdout_base64: { $ref: "#/components/schemas/Base64" }
        stderr: { type: string }
        stderr_base64: { $ref: "#/components/schemas/Base64" }
        files: { type: array, items: { $ref: "#/components/schemas/File" } }

    RunEvent:
      description: One a line. `started` is the first, and `exit` the last.
      oneOf:
        - additionalProperties: false
          required: [type, id]
          properties:
            type: { const: started }
            id: { $ref: "#/components/schemas/Id" }
        - additionalProperties: false
          required: [type, data]
          properties:
            type: { enum: [stdout, stderr, file_data] }
            data: { type: string }
            data_base64: { $ref: "#/components/schemas/Base64" }
        - additionalProperties: false
          required: [type, file]
          properties:
            type: { const: file }
            file: { $ref: "#/components/schemas/File" }
        - $ref: "#/components/schemas/RunResult"
          unevaluatedProperties: false
          required: [type]
          properties:
            type: { const: exit }

    Sandbox:
      type: object
      additionalProperties: false
      required: [id, kind, state, tenant, template, cpus, memory_mib, disk_mib, created_at, age_ms]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        kind: { enum: [run, sandbox] }
        state: { enum: [starting, running, saving, pausing, paused, resuming, stopped, finishing] }
        tenant: { $ref: "#/components/schemas/Name" }
        template: { type: string }
        cpus: { $ref: "#/components/schemas/Count" }
        memory_mib: { $ref: "#/components/schemas/Count" }
        disk_mib: { $ref: "#/components/schemas/Count" }
        created_at: { type: string, format: date-time }
        age_ms: { $ref: "#/components/schemas/Count" }
        labels: { $ref: "#/components/schemas/Labels" }
        expires_at: { $ref: "#/components/schemas/Time" }
        on_timeout: { enum: [kill, pause] }
        auto_resume: { type: boolean }
        message: { type: string, description: "Why it is stopped, or did not resume by itself." }
        workspace:
          additionalProperties: false
          required: [name, write]
          properties: { name: { $ref: "#/components/schemas/Given" }, write: { type: boolean } }
        workspace_commit: { $ref: "#/components/schemas/MountReport" }
        network: { $ref: "#/components/schemas/Network" }
        network_report: { $ref: "#/components/schemas/NetworkReport" }

    Network:
      description: "True is the public internet. An object is judged in the order: allow, deny, internet."
      oneOf:
        - type: boolean
        - type: object
          additionalProperties: false
          properties:
            internet: { type: [boolean, "null"], default: false }
            allow: { anyOf: [{ $ref: "#/components/schemas/NetworkRules" }, { type: "null" }] }
            deny: { anyOf: [{ $ref: "#/components/schemas/NetworkRules" }, { type: "null" }] }
    NetworkRules:
      type: array
      maxItems: 1000
      items: { type: string, minLength: 1, description: "A name, *.domain, address or CIDR, and maybe :PORT." }
    NetworkReport:
      type: object
      additionalProperties: false
      required: [refused, refused_unlisted]
      properties:
        refused:
          type: array
          items:
            additionalProperties: false
            required: [to, rule, count]
            properties:
              to: { type: string }
              rule: { type: string }
              count: { $ref: "#/components/schemas/Count" }
        refused_unlisted: { $ref: "#/components/schemas/Count" }

    Packages:
      type: array
      maxItems: 200
      items: { type: string, maxLength: 200, pattern: "^((pip|npm|apt):[A-Za-z0-9]|npm:@)[ -~]*$" }
    PackageSet:
      additionalProperties: false
      required: [id, template, packages, created_at, stored_bytes]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        template: { type: string }
        packages: { $ref: "#/components/schemas/Packages" }
        created_at: { $ref: "#/components/schemas/Time" }
        stored_bytes: { $ref: "#/components/schemas/Count" }
    Template:
      additionalProperties: false
      required: [name, stock, ready, cpus, memory_mib, disk_mib]
      properties:
        name: { $ref: "#/components/schemas/Given" }
        stock: { type: boolean, description: A stock one has only the required fields. }
        ready: { type: boolean, description: False until a stock one's image is built. }
        cpus: { $ref: "#/components/schemas/Count" }
        memory_mib: { $ref: "#/components/schemas/Count" }
        disk_mib: { $ref: "#/components/schemas/Count" }
        id: { $ref: "#/components/schemas/Id" }
        created_at: { $ref: "#/components/schemas/Time" }
        stored_bytes: { $ref: "#/components/schemas/Count" }
        memory: { type: boolean }
        env: { type: object, additionalProperties: { type: string } }
        user: { type: string }
        cwd: { type: string }

    Seconds: { type: number, exclusiveMinimum: 0, maximum: 86400 }
    Labels:
      type: object
      maxProperties: 64
      propertyNames: { pattern: "^[^\\x00]+$" }
      additionalProperties: { $ref: "#/components/schemas/Text", type: string }

    Sandboxes:
      additionalProperties: false
      required: [sandboxes]
      properties:
        sandboxes: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
        next: { type: string }

    Killed:
      additionalProperties: false
      properties: { workspace_commit: { $ref: "#/components/schemas/MountReport" } }

    Committed:
      additionalProperties: false
      required: [workspace]
      properties: { workspace: { $ref: "#/components/schemas/MountReport" } }

    Forks:
      additionalProperties: false
      required: [forks]
      properties:
        workspace_commit: { $ref: "#/components/schemas/MountReport" }
        forks:
          type: array
          items:
            oneOf:
              - $ref: "#/components/schemas/Error"
              - additionalProperties: false
                required: [sandbox]
                properties: { sandbox: { $ref: "#/components/schemas/Sandbox" } }

    Snapshot:
      additionalProperties: false
      required: [id, name, sandbox, created_at, cpus, memory_mib, disk_mib, memory]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        name: { $ref: "#/components/schemas/Given" }
        sandbox: { $ref: "#/components/schemas/Id" }
        created_at: { $ref: "#/components/schemas/Time" }
        cpus: { $ref: "#/components/schemas/Count" }
        memory_mib: { $ref: "#/components/schemas/Count" }
        disk_mib: { $ref: "#/components/schemas/Count" }
        memory: { type: boolean }
        workspace_commit: { $ref: "#/components/schemas/MountReport" }

    Snapshots:
      additionalProperties: false
      required: [snapshots]
      properties:
        snapshots: { type: array, items: { $ref: "#/components/schemas/Snapshot" } }

    Given: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$" }

    Mount:
      oneOf:
        - { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}(:r[ow])?$", description: "NAME, or NAME:rw." }
        - type: object
          additionalProperties: false
          required: [name]
          properties:
            name: { $ref: "#/components/schemas/Given" }
            write: { type: [boolean, "null"], default: false }
            version: { type: [integer, "null"], minimum: 1, maximum: 4294967295 }
            save_to: { type: [string, "null"], description: "A run's files are committed to this folder." }

    MountReport:
      $ref: "#/components/schemas/Commit"
      unevaluatedProperties: false
      required: [name, mounted, committed]
      properties:
        name: { $ref: "#/components/schemas/Given" }
        mounted: { $ref: "#/components/schemas/Count" }
        write: { const: true, description: It was to be committed. }
        committed: { type: boolean }
        error: { type: string, description: Stored data is damaged. }

    Commit:
      type: object
      properties:
        version: { $ref: "#/components/schemas/Count" }
        added: { $ref: "#/components/schemas/Count" }
        changed: { $ref: "#/components/schemas/Count" }
        removed: { $ref: "#/components/schemas/Count" }
        conflict_count: { $ref: "#/components/schemas/Count" }
        conflicts:
          type: array
          items:
            additionalProperties: false
            required: [path]
            properties:
              path: { type: string }
              path_base64: { $ref: "#/components/schemas/Base64" }
              copy: { type: string }
              copy_base64: { $ref: "#/components/schemas/Base64" }

    Workspace:
      additionalProperties: false
      required: [name, id, created_at, version, updated_at, files, bytes, stored_bytes]
      properties:
        name: { $ref: "#/components/schemas/Given" }
        id: { $ref: "#/components/schemas/Id" }
        created_at: { $ref: "#/components/schemas/Time" }
        version: { $ref: "#/components/schemas/Count" }
        updated_at: { $ref: "#/components/schemas/Time" }
        files: { $ref: "#/components/schemas/Count" }
        bytes: { $ref: "#/components/schemas/Count" }
        stored_bytes: { $ref: "#/components/schemas/Count" }

    Workspaces:
      additionalProperties: false
      required: [workspaces]
      properties:
        workspaces: { type: array, items: { $ref: "#/components/schemas/Workspace" } }

    WorkspaceEntries:
      additionalProperties: false
      required: [version, entries]
      properties:
        version: { $ref: "#/components/schemas/Count" }
        entries: { type: array, items: { $ref: "#/components/schemas/File" } }
        next: { type: string }

    Versions:
      additionalProperties: false
      required: [versions]
      properties:
        versions:
          type: array
          items:
            additionalProperties: false
            required: [version, created_at, action, by, files, bytes, added, changed, removed]
            properties:
              version: { $ref: "#/components/schemas/Count" }
              created_at: { $ref: "#/components/schemas/Time" }
              action: { enum: [create, put, delete, revert, run, sandbox] }
              by: { type: string }
              files: { $ref: "#/components/schemas/Count" }
              bytes: { $ref: "#/components/schemas/Count" }
              added: { $ref: "#/components/schemas/Count" }
              changed: { $ref: "#/components/schemas/Count" }
              removed: { $ref: "#/components/schemas/Count" }

    SecretName: { type: string, pattern: "^[A-Za-z_][A-Za-z0-9_]{0,127}$" }
    Secret:
      additionalProperties: false
      required: [name, created_at, updated_at]
      properties:
        name: { $ref: "#/components/schemas/SecretName" }
        created_at: { type: string, format: date-time }
        updated_at: { type: string, format: date-time }

    ContextLanguage: { enum: [python, javascript, js, node, bash], default: python }

    Context:
      additionalProperties: false
      required: [id, language, cwd]
      properties:
        id: { type: string }
        language: { enum: [python, javascript, bash] }
        cwd: { type: string }

    ExecutionRequest:
      type: object
      description: Has at most one of `language` and `context`.
      anyOf: [{ properties: { language: { type: "null" } } }, { properties: { context: { type: "null" } } }]
      additionalProperties: false
      required: [code]
      properties:
        code: { type: string }
        language: { anyOf: [{ $ref: "#/components/schemas/ContextLanguage" }, { type: "null" }] }
        context: { $ref: "#/components/schemas/Text" }
        env: { $ref: "#/components/schemas/Env" }
        secrets: { $ref: "#/components/schemas/SecretNames" }
        timeout_s: { type: [number, "null"], exclusiveMinimum: 0, maximum: 31536000 }

    ExecutionStart:
      required: [context, execution_count]
      properties:
        context: { type: string }
        execution_count: { type: integer, minimum: 1 }

    ExecutionResult:
      required: [main]
      properties:
        main: { type: boolean, description: It is the last expression's value. }
        text: { type: string }
        html: { type: string }
        markdown: { type: string }
        svg: { type: string }
        latex: { type: string }
        javascript: { type: string }
        png: { type: string, description: Base64. }
        jpeg: { type: string, description: Base64. }
        pdf: { type: string, description: Base64. }
        json: {}
        data: { type: object, description: A data frame's columns. }
        extra: { type: object, description: "Other formats, by media type." }

    ExecutionEnd:
      required: [status]
      properties:
        status: { enum: [ok, error, interrupted, timeout, died] }
        error:
          additionalProperties: false
          required: [name, value, traceback]
          properties: { name: { type: string }, value: { type: string }, traceback: { type: string } }

    Execution:
      type: object
      unevaluatedProperties: false
      allOf: [{ $ref: "#/components/schemas/ExecutionStart" }, { $ref: "#/components/schemas/ExecutionEnd" }]
      required: [stdout, stderr, results]
      properties:
        stdout: { type: string }
        stderr: { type: string }
        results: { type: array, items: { $ref: "#/components/schemas/ExecutionResult" } }
        truncated: { const: true }

    ExecutionEvent:
      type: object
      required: [type]
      oneOf:
        - { properties: { type: { const: started } }, $ref: "#/components/schemas/ExecutionStart" }
        - { properties: { type: { enum: [stdout, stderr] }, data: { type: string } }, required: [data] }
        - { properties: { type: { const: result } }, $ref: "#/components/schemas/ExecutionResult" }
        - { properties: { type: { const: end } }, $ref: "#/components/schemas/ExecutionEnd" }
        - { properties: { type: { const: error }, error: { required: [code, message] } }, required: [error] }

    CommandRequest:
      type: object
      description: Has one of `code`, `argv` and `packages`.
      anyOf: [{ required: [code] }, { required: [code_base64] }, { required: [argv] }, { required: [packages] }]
      additionalProperties: false
      properties:
        packages: { anyOf: [{ $ref: "#/components/schemas/Packages" }, { type: "null" }] }
        code: { type: [string, "null"] }
        code_base64: { $ref: "#/components/schemas/GivenBase64" }
        language: { enum: [python, node, bash, null] }
        filename: { $ref: "#/components/schemas/Text" }
        args: { $ref: "#/components/schemas/Arguments" }
        argv: { $ref: "#/components/schemas/Arguments", minItems: 1 }
        env: { $ref: "#/components/schemas/Env" }
        secrets: { $ref: "#/components/schemas/SecretNames" }
        stdin: { type: [string, "null"] }
        stdin_base64: { $ref: "#/components/schemas/GivenBase64" }
        open_stdin: { type: [boolean, "null"], default: false }
        user: { $ref: "#/components/schemas/Text", maxLength: 255 }
        cwd: { $ref: "#/components/schemas/Text" }
        timeout_s: { type: [number, "null"], exclusiveMinimum: 0, maximum: 31536000 }
        background: { type: [boolean, "null"], default: false }
        terminal: { anyOf: [{ $ref: "#/components/schemas/Terminal" }, { type: "null" }] }
        tag: { $ref: "#/components/schemas/Text", maxLength: 255 }

    Terminal:
      type: object
      additionalProperties: false
      required: [cols, rows]
      properties:
        cols: { type: integer, minimum: 1, maximum: 10000 }
        rows: { type: integer, minimum: 1, maximum: 10000 }

    Command:
      type: object
      required: [id, state, pid, argv, user, cwd, terminal, started_at, output_bytes, dropped_bytes]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        state: { enum: [running, finished] }
        pid: { type: integer }
        argv: { type: array, items: { type: string } }
        user: { type: string }
        cwd: { type: string }
        terminal: { type: boolean }
        tag: { type: string }
        started_at: { $ref: "#/components/schemas/Time" }
        output_bytes: { $ref: "#/components/schemas/Count" }
        dropped_bytes: { $ref: "#/components/schemas/Count" }
      if: { properties: { state: { const: finished } } }
      then: { $ref: "#/components/schemas/RunResult" }

    ListedCommand:
      $ref: "#/components/schemas/Command"
      unevaluatedProperties: false

    ErrorLine:
      additionalProperties: false
      required: [type, error]
      properties:
        type: { const: error }
        error: { $ref: "#/components/schemas/Error/properties/error" }

    GuestPath: { type: string, maxLength: 4000, pattern: "^[^\\x00]+$" }
    GuestFile:
      type: object
      properties:
        path: { anyOf: [{ $ref: "#/components/schemas/GuestPath" }, { type: "null" }] }
        path_base64: { $ref: "#/components/schemas/GivenBase64" }
        user: { $ref: "#/components/schemas/Text", maxLength: 255, default: user }
      anyOf:
        - { required: [path], properties: { path: { type: string } } }
        - { required: [path_base64], properties: { path_base64: { type: string } } }

    GuestEntry:
      additionalProperties: false
      required: [path, type, mode, size, owner, group]
      properties:
        path: { type: string }
        path_base64: { $ref: "#/components/schemas/Base64" }
        type: { enum: [file, directory, symlink, other] }
        mode: { type: integer, minimum: 0, maximum: 511 }
        mtime: { type: integer }
        mtime_ns: { $ref: "#/components/schemas/Count" }
        size: { $ref: "#/components/schemas/Count" }
        owner: { type: string }
        group: { type: string }
        target: { type: string }
        target_base64: { $ref: "#/components/schemas/Base64" }
        xattrs: { type: object, additionalProperties: { type: string } }

    Change:
      additionalProperties: false
      required: [type, path]
      properties:
        type: { enum: [create, write, remove, rename, chmod, overflow] }
        path: { type: string }
        path_base64: { $ref: "#/components/schemas/Base64" }

    Quotas:
      type: object
      additionalProperties: false
      properties:
        vms: { $ref: "#/components/schemas/Limit" }
        vcpus: { $ref: "#/components/schemas/Limit" }
        memory_mib: { $ref: "#/components/schemas/Limit" }
        disk_mib: { $ref: "#/components/schemas/Limit" }
        stored_mib: { $ref: "#/components/schemas/Limit" }
        cpu_budget_s: { $ref: "#/components/schemas/Limit" }
        run_time_s: { $ref: "#/components/schemas/Limit", minimum: 1 }
        requests_per_s: { $ref: "#/components/schemas/Limit", minimum: 1 }
        requests: { $ref: "#/components/schemas/Limit", minimum: 1 }
        cpu_weight: { type: integer, minimum: 1, maximum: 10000 }

    Tenant:
      additionalProperties: false
      required: [name, created_at, quotas, used]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        created_at: { $ref: "#/components/schemas/Time" }
        quotas: { $ref: "#/components/schemas/Quotas" }
        used: { type: object, additionalProperties: { $ref: "#/components/schemas/Count" }, description: By quota. }

    Key:
      required: [id, role, label, created_at]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        role: { enum: [tenant, dashboard, operator] }
        tenant: { $ref: "#/components/schemas/Name" }
        label: { type: string }
        created_at: { $ref: "#/components/schemas/Time" }

    Usage:
      additionalProperties: false
      required: [from, to, usage]
      properties:
        from: { $ref: "#/components/schemas/Time" }
        to: { $ref: "#/components/schemas/Time" }
        usage:
          type: array
          items:
            additionalProperties: false
            required: [tenant, runs, cpu_seconds, mib_seconds]
            properties:
              tenant: { $ref: "#/components/schemas/Name" }
              runs: { $ref: "#/components/schemas/Count" }
              cpu_seconds: { type: number }
              mib_seconds: { type: number }

    Audit:
      additionalProperties: false
      required: [events]
      properties:
        events:
          type: array
          items:
            additionalProperties: false
            required: [seq, at, actor, action, target]
            properties:
              seq: { $ref: "#/components/schemas/Count" }
              at: { $ref: "#/components/schemas/Time" }
              actor: { type: string }
              tenant: { $ref: "#/components/schemas/Name" }
              action: { type: string }
              target: { type: string }
              detail:
                additionalProperties: false
                required: [to, rule]
                properties: { to: { type: string }, rule: { type: string } }

    Vms:
      additionalProperties: false
      required: [vms]
      properties:
        vms: { type: array, items: { $ref: "#/components/schemas/Vm" } }
        unlisted: { $ref: "#/components/schemas/Count", description: "Paused sandboxes past the first 1,000." }

    Vm:
      additionalProperties: false
      required: [id, kind, state, tenant, template, cpus, memory_mib, disk_mib, created_at, network]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        kind: { $ref: "#/components/schemas/Sandbox/properties/kind" }
        state: { $ref: "#/components/schemas/Sandbox/properties/state" }
        tenant: { $ref: "#/components/schemas/Name" }
        template: { type: string }
        cpus: { $ref: "#/components/schemas/Count" }
        memory_mib: { $ref: "#/components/schemas/Count" }
        disk_mib: { $ref: "#/components/schemas/Count" }
        created_at: { $ref: "#/components/schemas/Time" }
        network: { type: boolean, description: Whether it has any. }
        workspace: { $ref: "#/components/schemas/Given" }
        labels: { $ref: "#/components/schemas/Labels", description: Left out above 1 KiB. }
        expires_at: { $ref: "#/components/schemas/Time" }
        message: { type: string }
        use:
          description: Of its present VM. Missing while it has none, and until that VM's first sample.
          additionalProperties: false
          required: [cpu_ms, cpu_percent, memory_bytes, disk_used_bytes, disk_read_bytes,
                     disk_written_bytes, net_received_bytes, net_sent_bytes]
          properties:
            cpu_ms: { $ref: "#/components/schemas/Count" }
            cpu_percent: { $ref: "#/components/schemas/Count", description: 100 is one core. }
            memory_bytes: { $ref: "#/components/schemas/Count", description: What it shares with no template. }
            disk_used_bytes: { $ref: "#/components/schemas/Count", description: What its writes take up. }
            disk_read_bytes: { $ref: "#/components/schemas/Count" }
            disk_written_bytes: { $ref: "#/components/schemas/Count" }
            net_received_bytes: { $ref: "#/components/schemas/Count" }
            net_sent_bytes: { $ref: "#/components/schemas/Count" }

    RecentRuns:
      additionalProperties: false
      required: [runs]
      properties:
        runs: { type: array, items: { $ref: "#/components/schemas/RecentRun" } }

    RecentRun:
      additionalProperties: false
      required: [id, tenant, template, reason, exit_code, ended_at, cpu_ms, total_ms, phases_ms]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        tenant: { $ref: "#/components/schemas/Name" }
        template: { type: string }
        reason: { $ref: "#/components/schemas/RunResult/properties/reason" }
        exit_code: { type: integer }
        ended_at: { $ref: "#/components/schemas/Time" }
        request_id: { type: string, description: Of the request that began it. }
        cpu_ms: { $ref: "#/components/schemas/Count", description: The whole VM's. }
        total_ms: { type: number, description: The sum of the phases. }
        phases_ms:
          additionalProperties: false
          required: [queue, vm, setup, task, finish]
          properties:
            queue: { type: number, description: Waiting for room. }
            vm: { type: number, description: Taking a VM from the pool or restoring one. }
            setup: { type: number, description: "Waking the guest, copying files in and starting the task." }
            task: { type: number }
            finish: { type: number, description: Copying files out and committing. }

    History:
      additionalProperties: false
      required: [interval_s, samples]
      properties:
        interval_s: { $ref: "#/components/schemas/Count" }
        samples:
          type: array
          description: Oldest first. Each is about the interval that ends `at`.
          items:
            additionalProperties: false
            required: [at, runs, failed_runs, vms, paused, memory_mib, cpu_percent]
            properties:
              at: { $ref: "#/components/schemas/Time" }
              runs: { $ref: "#/components/schemas/Count", description: That ended. }
              failed_runs: { $ref: "#/components/schemas/Count", description: Whose reason is not `exited`. }
              start_p50_ms: { type: number, description: Until the task began. These four need a run. }
              start_p95_ms: { type: number }
              total_p50_ms: { type: number }
              total_p95_ms: { type: number }
              vms: { $ref: "#/components/schemas/Count", description: The most at once. }
              paused: { $ref: "#/components/schemas/Count" }
              memory_mib: { $ref: "#/components/schemas/Count", description: The most that VMs were given at once. }
              cpu_percent: { $ref: "#/components/schemas/Count", description: 100 is one core. }
              queued: { $ref: "#/components/schemas/Count", description: Not for a key that names a tenant. }
              pool_ready: { $ref: "#/components/schemas/Count", description: Nor this. }

    EventId: { type: string, pattern: "^[a-z0-9]{8}-[0-9]{1,18}$" }
    Event:
      description: >-
        `vm` is a new VM or a new state, `vm_gone` its end, and `run` how a run ended. After
        `reset`, fetch the lists again. `heartbeat` comes after 15 s of silence.
      additionalProperties: false
      required: [id, type]
      properties:
        id: { $ref: "#/components/schemas/EventId" }
        type: { enum: [started, reset, heartbeat, vm, vm_gone, run] }
        at: { $ref: "#/components/schemas/Time" }
        vm:
          additionalProperties: false
          required: [id, kind, state, tenant, template]
          properties:
            id: { $ref: "#/components/schemas/Id" }
            kind: { $ref: "#/components/schemas/Sandbox/properties/kind" }
            state: { $ref: "#/components/schemas/Sandbox/properties/state" }
            tenant: { $ref: "#/components/schemas/Name" }
            template: { type: string }
        run: { $ref: "#/components/schemas/RecentRun" }

    Drain:
      additionalProperties: false
      required: [state, queued, runs, sandboxes, paused]
      properties:
        state: { enum: [serving, draining, drained] }
        queued: { $ref: "#/components/schemas/Count" }
        runs: { $ref: "#/components/schemas/Count" }
        sandboxes: { $ref: "#/components/schemas/Count", description: That still have a VM. }
        paused: { $ref: "#/components/schemas/Count" }
        failures:
          type: array
          description: Sandboxes that cannot be paused, or will not end by themselves, or after an undo cannot be resumed.
          items:
            additionalProperties: false
            required: [id, message]
            properties:
              id: { $ref: "#/components/schemas/Id" }
              message: { type: string }

    Status:
      type: object
      additionalProperties: false
      description: A key that names a tenant gets only the first three.
      required: [version, accel]
      properties:
        version: { type: string }
        accel: { enum: [kvm, emulated] }
        url: { type: string, description: "Where remote clients reach the daemon, if it listens." }
        draining: { const: true, description: It takes no new work. Every key is told. }
        capacity:
          type: object
          additionalProperties: false
          required: [vms, vms_used, memory_mib, memory_mib_used, queue, queued]
          properties:
            vms: { $ref: "#/components/schemas/Count" }
            vms_used: { $ref: "#/components/schemas/Count" }
            memory_mib: { $ref: "#/components/schemas/Count" }
            memory_mib_used: { $ref: "#/components/schemas/Count" }
            queue: { $ref: "#/components/schemas/Count" }
            queued: { $ref: "#/components/schemas/Count" }
        pool:
          type: object
          additionalProperties: false
          required: [size, ready]
          properties:
            size: { $ref: "#/components/schemas/Count" }
            ready: { $ref: "#/components/schemas/Count" }
        jail:
          type: object
          additionalProperties: false
          required: [complete, missing]
          properties:
            complete: { type: boolean }
            missing:
              type: array
              description: The parts of the VMMs' jail that this host does not give.
              items:
                type: object
                additionalProperties: false
                required: [feature, reason]
                properties:
                  feature: { enum: [uid, namespaces, root, capabilities, seccomp, cgroup, swap] }
                  reason: { type: string, description: "Why, and how to mend it." }
