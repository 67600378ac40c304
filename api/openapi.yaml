openapi: 3.1.0
info:
  title: Mayfly
  version: 0.1.0
  description: >-
    Runs each task in a microVM of its own. The daemon listens on a Unix socket. Where a field `k`
    holds bytes, `k_base64` holds them exactly: give either in a request; a reply adds the second
    whenever the bytes are not UTF-8. In a request, null is the same as leaving a field out.
servers:
  - url: http://localhost

paths:
  /v1/runs:
    post:
      operationId: createRun
      summary: Run one task in a fresh VM
      description: >-
        The run ends with its connection. `Accept: application/x-ndjson` streams its events.
        `Upgrade: mayfly-stream` switches to the framed stream that docs/api.md describes.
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
        "429": { $ref: "#/components/responses/Busy" }
        default: { $ref: "#/components/responses/Error" }

  /v1/runs/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    delete:
      operationId: cancelRun
      summary: Cancel a run
      responses:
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
                signal: { type: integer, minimum: 1, maximum: 64, default: 15 }
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes:
    get:
      operationId: listSandboxes
      summary: List the VMs that serve a task, oldest first
      responses:
        "200":
          description: The list. No guest is woken for it.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [sandboxes]
                properties:
                  sandboxes: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
        default: { $ref: "#/components/responses/Error" }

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
                force: { type: boolean, default: false, description: Cancel the runs. }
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
  parameters:
    Id: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }

  responses:
    Accepted:
      description: It is under way.
      content:
        application/json:
          schema: { type: object, additionalProperties: false }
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
              enum: [invalid_request, forbidden, not_found, method_not_allowed, conflict, too_large,
                     busy, internal, unavailable]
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
        target: { type: string, description: Of a link. }
        target_base64: { $ref: "#/components/schemas/Base64" }
        content: { type: string }
        content_base64: { $ref: "#/components/schemas/Base64" }

    RunRequest:
      type: object
      description: Has `code`, or else `argv`.
      additionalProperties: false
      properties:
        code: { type: string }
        code_base64: { $ref: "#/components/schemas/Base64" }
        language: { enum: [python, node, bash], description: "By default, from the #! line or `filename`." }
        filename: { type: string, description: "Saves the code under this name, and runs that file." }
        args: { type: array, items: { type: string } }
        argv: { type: array, minItems: 1, items: { type: string } }
        env: { type: object, additionalProperties: { type: string } }
        stdin: { type: string }
        stdin_base64: { $ref: "#/components/schemas/Base64" }
        files: { type: array, items: { $ref: "#/components/schemas/File" } }
        return_files: { type: boolean, default: false }
        timeout_s: { type: number, exclusiveMinimum: 0, maximum: 86400, default: 300 }
        cpus: { type: integer, minimum: 1, maximum: 32, default: 1 }
        memory_mib: { type: integer, minimum: 64, maximum: 262144, default: 512 }
        disk_mib: { type: integer, minimum: 64, maximum: 262144, default: 2048 }
        template: { type: string, default: base }

    RunResult:
      type: object
      required: [id, reason, exit_code]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        reason:
          enum: [exited, signaled, timeout, out_of_memory, output_limit, cancelled, vm_failed]
        exit_code: { type: integer, minimum: 0, maximum: 255 }
        signal: { type: integer }
        message: { type: string }
        console: { type: string, description: The guest's last words. }
        console_base64: { $ref: "#/components/schemas/Base64" }
        usage:
          type: object
          additionalProperties: false
          required: [wall_ms, cpu_ms, peak_memory_bytes]
          properties:
            wall_ms: { $ref: "#/components/schemas/Count" }
            cpu_ms: { $ref: "#/components/schemas/Count" }
            peak_memory_bytes: { $ref: "#/components/schemas/Count" }

    RunReply:
      $ref: "#/components/schemas/RunResult"
      unevaluatedProperties: false
      required: [stdout, stderr]
      properties:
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
      required: [id, kind, state, template, cpus, memory_mib, disk_mib, created_at, age_ms]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        kind: { enum: [run] }
        state: { enum: [starting, running, finishing] }
        template: { type: string }
        cpus: { $ref: "#/components/schemas/Count" }
        memory_mib: { $ref: "#/components/schemas/Count" }
        disk_mib: { $ref: "#/components/schemas/Count" }
        created_at: { type: string, format: date-time }
        age_ms: { $ref: "#/components/schemas/Count" }

    Status:
      type: object
      additionalProperties: false
      required: [version, accel, capacity, pool, jail]
      properties:
        version: { type: string }
        accel: { enum: [kvm, emulated] }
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
