openapi: 3.1.0
info:
  title: Weir admin API
  version: "1"
  description: |
    Every answer waits until what it shows is durable. A body is JSON whatever its Content-Type, and an
    unknown or repeated key is refused. `x-needs` is what the user needs once the broker has users.
servers:
  - url: http://127.0.0.1:8222
security: [{basic: []}, {certificate: []}, {}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process serves
      security: []
      responses:
        "200": {$ref: "#/components/responses/Line"}
  /readyz:
    get:
      operationId: readiness
      summary: Whether the broker takes work
      description: The line is `ready`, `recovering`, `stopping` or, in a cluster, `leaderless`.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Line"}
        "503": {$ref: "#/components/responses/Line"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      x-needs: monitor
      responses:
        "200": {description: The exposition format., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /jsz:
    get:
      operationId: jsz
      summary: Streams and groups in nats-server's format, for KEDA
      description: A monitor sees every stream, and any other user those that it may describe.
      x-needs: login
      parameters:
        - {name: acc, in: query, schema: {type: string}, description: "The name to give the one account. `NAME:PASSWORD` instead logs in a user whose only right is `monitor`, and the account is then `$G`."}
        - {name: accounts, in: query, schema: {type: boolean}, description: List the account.}
        - {name: streams, in: query, schema: {type: boolean}, description: List its streams.}
        - {name: consumers, in: query, schema: {type: boolean}, description: List its streams with their groups.}
        - {name: config, in: query, schema: {type: boolean}, description: Give each stream's subjects.}
      responses:
        "200": {description: The part of nats-server's report that an autoscaler needs., content: {application/json: {}}}
        default: {$ref: "#/components/responses/Line"}
  /api/v1/openapi.yaml:
    get:
      operationId: openAPI
      summary: This file
      x-needs: login
      responses:
        "200": {description: OpenAPI 3.1., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/whoami:
    get:
      operationId: whoami
      summary: Who the request acts as
      x-needs: login
      responses:
        "200":
          description: Without users, `user` is empty and `admin` is true.
          content:
            application/json:
              schema:
                type: object
                properties:
                  user: {$ref: "#/components/schemas/Bytes"}
                  admin: {type: boolean}
                  monitor: {type: boolean, description: The user may read status and metrics.}
                  may_create: {type: boolean, description: The user may create some stream.}
                  login: {type: boolean, description: The broker has users.}
                  listeners: {type: array, items: {type: object, properties: {type: {type: string}, address: {type: string}, tls: {type: boolean}}}}
                  version: {type: string}
                  clustered: {type: boolean, description: Whether the broker is a node of a cluster.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/status:
    get:
      operationId: status
      summary: The whole broker's counts
      x-needs: monitor
      responses:
        "200": {description: Counts start when the broker does., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/bridges:
    get:
      operationId: listBridges
      summary: List bridges
      x-needs: monitor
      responses:
        "200":
          description: In the order of broker.yaml.
          content:
            application/json:
              schema: {type: object, properties: {bridges: {type: array, items: {$ref: "#/components/schemas/Bridge"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/backup:
    get:
      operationId: backup
      summary: Take a consistent copy, for `weir restore`
      x-needs: admin
      responses:
        "200": {description: A failure on the way aborts the connection., content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/dead-letters:
    get:
      operationId: listDeadLetters
      summary: List the streams that policies name as dead_letter
      x-needs: login
      responses:
        "200":
          description: Those that the user may describe, by name, and likewise their sources.
          content:
            application/json:
              schema:
                type: object
                properties:
                  streams:
                    type: array
                    maxItems: 10000
                    items:
                      type: object
                      properties:
                        name: {$ref: "#/components/schemas/Bytes"}
                        length: {type: integer}
                        from:
                          type: array
                          maxItems: 1000
                          items: {type: object, properties: {stream: {$ref: "#/components/schemas/Bytes"}, group: {$ref: "#/components/schemas/Bytes"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams:
    get:
      operationId: listStreams
      summary: List streams
      x-needs: login
      parameters:
        - {name: match, in: query, description: "A pattern, as for KEYS.", schema: {type: string, maxLength: 1024}}
        - {name: ignore_case, in: query, description: "For `match`.", schema: {type: boolean}}
        - {name: sort, in: query, description: "With it, pages go by `offset` and not by `after`.", schema: {enum: [name, length, bytes, groups, lag, pending]}}
        - {$ref: "#/components/parameters/contains"}
        - {$ref: "#/components/parameters/desc"}
        - {$ref: "#/components/parameters/offset"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: Those that the user has any right to, by name. One that it may not describe has only a name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  streams: {type: array, items: {$ref: "#/components/schemas/Stream"}}
                  total: {type: integer, description: Only with `sort`.}
                  next: {$ref: "#/components/schemas/Bytes", description: "The next page's `after`. Absent on the last."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups:
    get:
      operationId: listAllGroups
      summary: List the groups of all streams
      x-needs: login
      parameters:
        - {name: sort, in: query, schema: {enum: [behind, name, lag, pending, age, consumers], default: behind}}
        - {$ref: "#/components/parameters/contains"}
        - {$ref: "#/components/parameters/desc"}
        - {$ref: "#/components/parameters/offset"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: Those that the user may describe. By default, the one with the largest backlog is first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
                  total: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/diagnosis:
    get:
      operationId: diagnose
      summary: What needs attention
      description: With `stream`, every group in scope has at least one finding.
      x-needs: login
      parameters:
        - {name: stream, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        "200":
          description: The worst first. A monitor gets all, and any other user those of the streams that it may describe.
          content:
            application/json:
              schema:
                type: object
                properties:
                  findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
                  omitted: {type: integer}
                  streams: {type: integer}
                  groups: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/history:
    get:
      operationId: history
      summary: The last hour of a stream, a group or the whole broker
      description: With `stream`, the right to describe that stream is enough.
      x-needs: monitor
      parameters:
        - {name: stream, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
      responses:
        "200":
          description: The oldest first. `appended` and `settled` are running counts.
          content:
            application/json:
              schema:
                type: object
                properties:
                  samples: {type: array, items: {type: object, properties: {at_ms: {type: integer}, appended: {type: integer}, settled: {type: integer}, lag: {type: integer}, pending: {type: integer}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/session:
    post:
      operationId: startSession
      summary: Log in to the console
      description: Sets a cookie. It counts only on requests whose header X-Weir-Console has the same value as on this one.
      security: []
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                user: {type: string}
                password: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: endSession
      summary: Log out of the console
      x-needs: login
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/cluster:
    get:
      operationId: describeCluster
      summary: The members of the cluster, with their roles and lag
      x-needs: monitor
      responses:
        "200":
          description: The leader's view, or that of the node that was called if it reaches no leader.
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/add:
    post:
      operationId: addNode
      summary: Add a node that is running with an empty data directory
      description: It joins as a learner, and gets a vote once it has caught up.
      x-needs: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, address]
              properties:
                name: {$ref: "#/components/schemas/Node"}
                address: {type: string, description: The host and port of its peer port.}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/remove:
    post:
      operationId: removeNode
      summary: Take a node out for good
      description: The leader is refused, so transfer first.
      x-needs: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/Node"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/transfer:
    post:
      operationId: transfer
      summary: Start to hand leadership over
      description: Without a name, it goes to the voter that is furthest on.
      x-needs: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {$ref: "#/components/schemas/Node"}
      responses:
        "200":
          description: The node that is to lead. `GET /api/v1/cluster` shows when it does.
          content: {application/json: {schema: {type: object, properties: {name: {$ref: "#/components/schemas/Node"}}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/streams/{stream}:
    parameters: [{$ref: "#/components/parameters/stream"}]
    get:
      operationId: describeStream
      summary: Describe a stream
      x-needs: describe
      responses:
        "200": {description: The stream., content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: createStream
      summary: Make a stream, unless it exists
      description: Any setting needs `manage`.
      x-needs: write
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                subjects: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
                max_age: {$ref: "#/components/schemas/Retention/properties/max_age"}
                max_bytes: {$ref: "#/components/schemas/Retention/properties/max_bytes"}
                max_entries: {$ref: "#/components/schemas/Retention/properties/max_entries"}
                when_full: {$ref: "#/components/schemas/Retention/properties/when_full"}
                keep_unacked: {$ref: "#/components/schemas/Retention/properties/keep_unacked"}
                drop_acked: {$ref: "#/components/schemas/Retention/properties/drop_acked"}
                max_per_subject: {$ref: "#/components/schemas/Retention/properties/max_per_subject"}
                refuse_per_subject: {$ref: "#/components/schemas/Retention/properties/refuse_per_subject"}
      responses:
        "200":
          description: The stream exists.
          content:
            application/json:
              schema:
                type: object
                properties:
                  created: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: editStream
      summary: Change the keys that are given. Null turns one off.
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                subjects: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
                max_age: {$ref: "#/components/schemas/Retention/properties/max_age"}
                max_bytes: {$ref: "#/components/schemas/Retention/properties/max_bytes"}
                max_entries: {$ref: "#/components/schemas/Retention/properties/max_entries"}
                when_full: {$ref: "#/components/schemas/Retention/properties/when_full"}
                keep_unacked: {$ref: "#/components/schemas/Retention/properties/keep_unacked"}
                drop_acked: {$ref: "#/components/schemas/Retention/properties/drop_acked"}
                max_per_subject: {$ref: "#/components/schemas/Retention/properties/max_per_subject"}
                refuse_per_subject: {$ref: "#/components/schemas/Retention/properties/refuse_per_subject"}
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: All the keys, and what the new limits remove at once.
          content:
            application/json:
              schema:
                type: object
                properties:
                  subjects: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
                  retention: {$ref: "#/components/schemas/Retention"}
                  removed: {type: integer}
                  unacked: {type: integer, description: "Those of `removed` that some group has not acknowledged."}
                  configured: {type: boolean, description: "broker.yaml declares it."}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteStream
      summary: Delete a stream with its groups
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  removed: {type: integer}
                  unacked: {type: integer, description: "Those of `removed` that some group has not acknowledged."}
                  groups: {type: integer}
                  delayed: {type: integer}
                  configured: {type: boolean, description: "broker.yaml declares it."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/trim:
    parameters: [{$ref: "#/components/parameters/stream"}]
    post:
      operationId: trim
      summary: Remove the oldest entries
      description: It takes one of `max_len`, `before` and `through`.
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                max_len: {type: integer}
                before: {$ref: "#/components/schemas/Position"}
                through: {$ref: "#/components/schemas/Position"}
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  removed: {type: integer}
                  unacked: {type: integer, description: "Those of `removed` that some group has not acknowledged."}
                  through: {type: [string, "null"], description: The last ID removed.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/purge:
    parameters: [{$ref: "#/components/parameters/stream"}]
    post:
      operationId: purge
      summary: Remove all entries, and clear the groups' pending lists
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                through: {$ref: "#/components/schemas/Position"}
                delayed_through: {type: integer, description: "From a dry run, to keep the entries that were delayed since."}
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  removed: {type: integer}
                  unacked: {type: integer, description: "Those of `removed` that some group has not acknowledged."}
                  pending: {type: integer}
                  delayed: {type: integer, description: The delayed entries that are removed.}
                  through: {type: string, description: The ID up to which entries are removed.}
                  delayed_through: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/retention:
    parameters: [{$ref: "#/components/parameters/stream"}]
    patch:
      operationId: setRetention
      summary: Change the keys that are given. Null turns one off.
      x-needs: manage
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Retention"}}}}
      responses:
        "200":
          description: All the keys.
          content: {application/json: {schema: {type: object, properties: {retention: {$ref: "#/components/schemas/Retention"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/entries:
    parameters: [{$ref: "#/components/parameters/stream"}]
    get:
      operationId: readRange
      summary: Read entries
      x-needs: read
      parameters:
        - {$ref: "#/components/parameters/start"}
        - {name: end, in: query, description: The last place wanted., schema: {$ref: "#/components/schemas/Position"}}
        - {$ref: "#/components/parameters/count"}
        - {name: reverse, in: query, schema: {type: boolean, default: false}}
      responses:
        "200":
          description: A page, which also ends at about 1 MiB.
          content:
            application/json:
              schema:
                type: object
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  next: {$ref: "#/components/schemas/ID", description: "The next page's `start`, or in reverse its `end`. Absent on the last."}
                  total: {type: integer, description: The entries from `start` to `end`.}
                  stream:
                    type: object
                    description: The stream as it was at this read.
                    properties:
                      number: {type: integer}
                      length: {type: integer}
                      entries_added: {type: integer}
                      last_id: {$ref: "#/components/schemas/ID"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: publish
      summary: Add an entry, or many that are stored all or none
      description: It makes the stream if need be. An entry with `_subject` needs the right to publish on that too.
      x-needs: write
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              oneOf: [{required: [fields]}, {required: [entries]}]
              properties:
                fields: {$ref: "#/components/schemas/Fields"}
                id: {$ref: "#/components/schemas/ID", description: Goes only with `fields`.}
                delay: {$ref: "#/components/schemas/Duration"}
                producer: {$ref: "#/components/schemas/Bytes", description: Makes a repeat store nothing and get the first answer.}
                key: {$ref: "#/components/schemas/Bytes", description: "What makes it a repeat, in place of the fields."}
                entries:
                  type: array
                  maxItems: 10000
                  items: {type: object, required: [fields], properties: {fields: {$ref: "#/components/schemas/Fields"}}}
      responses:
        "200":
          description: "`ids` for `entries`, `ticket` with `delay`, and otherwise `id`."
          content:
            application/json:
              schema:
                type: object
                properties: {id: {$ref: "#/components/schemas/ID"}, ticket: {$ref: "#/components/schemas/ID"}, ids: {$ref: "#/components/schemas/IDs"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/tail:
    parameters: [{$ref: "#/components/parameters/stream"}]
    get:
      operationId: tail
      summary: Follow a stream, which need not exist yet
      x-needs: read
      parameters:
        - {name: after, in: query, description: "A position, or `$` for the stream's last ID.", schema: {type: string, default: $}}
        - name: number
          in: query
          description: |
            For a client that resumes: 0 at first, and then the `number` that it last got. The answer is 404 if that stream has been
            deleted. With it the first line has `number`, and is repeated with it if the stream is created later.
          schema: {type: integer, minimum: 0}
        - {name: for, in: query, description: "End after this long, such as `1s`.", schema: {type: string}}
      responses:
        "200":
          description: |
            JSON Lines: first `{"after":ID}`, then entries, and `{"gap":{"after":ID,"through":ID}}` where some were
            trimmed unread. An empty line follows 15 s of silence. A last line `{"error":{...}}` says why it ends.
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/find:
    parameters: [{$ref: "#/components/parameters/stream"}]
    get:
      operationId: find
      summary: Search a stream's entries
      description: It takes `field` and `value`, or `text`. Closing the connection cancels it.
      x-needs: read
      parameters:
        - {name: field, in: query, schema: {type: string}}
        - {name: value, in: query, description: "The field's exact value.", schema: {type: string}}
        - {name: text, in: query, description: "Part of any name or value, in any case.", schema: {type: string}}
        - {name: since, in: query, schema: {$ref: "#/components/schemas/Position"}}
        - {name: until, in: query, schema: {$ref: "#/components/schemas/Position"}}
        - {name: count, in: query, description: "Stop after so many matches.", schema: {type: integer, minimum: 1, maximum: 10000}}
        - {name: for, in: query, description: "Stop after about this long, such as `500ms`.", schema: {type: string}}
      responses:
        "200":
          description: |
            JSON Lines: the entries, oldest first, and `{"progress":{"scanned","total","matched"}}` four times a second. The last
            line is `{"done":{"scanned","matched","next"}}` or `{"error":{...}}`. `next` is the `since` that goes on, if `count` or `for` ended it.
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/redrive:
    parameters: [{$ref: "#/components/parameters/stream"}]
    post:
      operationId: redrive
      summary: Move dead letters back to the groups that gave them up
      description: A letter is skipped unless the user may write to the stream that it came from.
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                start: {$ref: "#/components/schemas/Position"}
                end: {$ref: "#/components/schemas/Position"}
                count: {type: integer, minimum: 1, maximum: 10000, default: 10000}
      responses:
        "200":
          description: What was moved and left.
          content:
            application/json:
              schema:
                type: object
                properties:
                  count: {type: integer}
                  skipped: {type: integer}
                  next: {$ref: "#/components/schemas/ID", description: The `start` that goes on. Absent at the end.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups:
    parameters: [{$ref: "#/components/parameters/stream"}]
    get:
      operationId: listGroups
      summary: List groups
      x-needs: describe
      parameters: [{$ref: "#/components/parameters/after"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
                  next: {$ref: "#/components/schemas/Bytes", description: "The next page's `after`. Absent on the last."}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/streams/{stream}/groups/{group}:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    get:
      operationId: describeGroup
      summary: Describe a group and its members
      x-needs: describe
      responses:
        "200": {description: The group., content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: createGroup
      summary: Make a group, and its stream, unless it exists
      description: A filter or a policy needs `manage`.
      x-needs: consume
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                start: {$ref: "#/components/schemas/Position", default: beginning}
                filter: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
                ack_wait: {$ref: "#/components/schemas/Policy/properties/ack_wait"}
                backoff: {$ref: "#/components/schemas/Policy/properties/backoff"}
                max_deliveries: {$ref: "#/components/schemas/Policy/properties/max_deliveries"}
                dead_letter: {$ref: "#/components/schemas/Policy/properties/dead_letter"}
                order_by: {$ref: "#/components/schemas/Policy/properties/order_by"}
                max_pending: {$ref: "#/components/schemas/Policy/properties/max_pending"}
                consumer_expiry: {$ref: "#/components/schemas/Policy/properties/consumer_expiry"}
      responses:
        "200":
          description: The group exists.
          content:
            application/json:
              schema:
                type: object
                properties:
                  created: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteGroup
      summary: Delete a group with its pending list
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  lag: {type: integer}
                  pending: {type: integer}
                  configured: {type: boolean, description: "broker.yaml declares it."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/pause:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: pause
      summary: Stop a group's deliveries
      x-needs: manage
      responses:
        "200": {$ref: "#/components/responses/Paused"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/resume:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: resume
      summary: End a pause
      x-needs: manage
      responses:
        "200": {$ref: "#/components/responses/Paused"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/seek:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: seek
      summary: Move a group to another place in its stream
      description: >-
        The next entry is the first at or after `to`, or the first after `after`. A seek forward skips the unacknowledged entries
        before that place, and a rewind keeps them. To confirm a dry run, send its `cursor` as `after` and its `skipped` as `max_skipped`.
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                to: {$ref: "#/components/schemas/Position"}
                after: {$ref: "#/components/schemas/Position"}
                max_skipped:
                  type: integer
                  minimum: 0
                  description: >-
                    The seek is refused if it would skip more. Wherever the cursor is, 0 keeps the pending entries before the place, and a
                    higher number skips them. With `after`, the default is 0.
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  cursor: {$ref: "#/components/schemas/ID"}
                  skipped: {type: integer, description: "Unacknowledged entries that are passed over."}
                  replayed: {type: integer, description: "Entries that will be delivered again."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/give-up:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: giveUp
      summary: Give entries up, whoever holds them, and even if they are undelivered
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                ids: {$ref: "#/components/schemas/IDs"}
                reason: {type: string, maxLength: 1024}
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200": {$ref: "#/components/responses/Settled"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/skip:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: skip
      summary: Settle entries as if they were acknowledged
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                ids: {$ref: "#/components/schemas/IDs"}
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200": {$ref: "#/components/responses/Settled"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/remove-consumer:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: removeConsumer
      summary: Remove a consumer, and give its entries to the others
      x-needs: manage
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [consumer]
              properties:
                consumer: {$ref: "#/components/schemas/Bytes"}
                dry_run: {$ref: "#/components/schemas/DryRun"}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  released: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/policy:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    patch:
      operationId: setPolicy
      summary: Change the keys that are given. Null turns one off.
      description: A new `dead_letter` needs the right to write there.
      x-needs: manage
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
      responses:
        "200":
          description: All the keys.
          content: {application/json: {schema: {type: object, properties: {policy: {$ref: "#/components/schemas/Policy"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/pending:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    get:
      operationId: listPending
      summary: List entries that were delivered and not acknowledged
      x-needs: describe
      parameters:
        - {$ref: "#/components/parameters/start"}
        - {name: end, in: query, description: The last position to list., schema: {type: string}}
        - {$ref: "#/components/parameters/count"}
        - {name: consumer, in: query, schema: {type: string}}
      responses:
        "200":
          description: By ID. One that nobody holds has an empty `consumer` and an `idle_ms` of 0.
          content:
            application/json:
              schema:
                type: object
                properties:
                  pending:
                    type: array
                    items:
                      type: object
                      properties:
                        id: {$ref: "#/components/schemas/ID"}
                        consumer: {$ref: "#/components/schemas/Bytes"}
                        idle_ms: {type: integer}
                        deliveries: {type: integer}
                  next: {$ref: "#/components/schemas/ID", description: "The next page's `start`. Absent on the last."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/fetch:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: fetch
      summary: Take entries, which are pending until they are acknowledged
      x-needs: consume
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                consumer: {$ref: "#/components/schemas/Consumer"}
                count: {type: integer, minimum: 1, maximum: 10000, default: 1}
                wait: {$ref: "#/components/schemas/Duration", description: "For the first entry, up to 5 minutes.", default: 0}
      responses:
        "200":
          description: Up to about 1 MiB, and none if the wait ran out.
          content: {application/json: {schema: {type: object, properties: {entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/ack:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: ack
      summary: Acknowledge entries, whoever holds them
      x-needs: consume
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [ids], properties: {ids: {$ref: "#/components/schemas/IDs"}}}}}
      responses:
        "200": {description: How many were pending., content: {application/json: {schema: {type: object, properties: {count: {type: integer}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/nack:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: nack
      summary: Give entries back, to be delivered again
      x-needs: consume
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                consumer: {$ref: "#/components/schemas/Consumer"}
                ids: {$ref: "#/components/schemas/IDs"}
                delay: {$ref: "#/components/schemas/Duration", description: In place of the policy's backoff.}
      responses:
        "200": {$ref: "#/components/responses/Held"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/streams/{stream}/groups/{group}/term:
    parameters: [{$ref: "#/components/parameters/stream"}, {$ref: "#/components/parameters/group"}]
    post:
      operationId: term
      summary: Give entries up, to the dead-letter stream if there is one
      x-needs: consume
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                consumer: {$ref: "#/components/schemas/Consumer"}
                ids: {$ref: "#/components/schemas/IDs"}
                reason: {type: string, maxLength: 1024}
      responses:
        "200": {$ref: "#/components/responses/Held"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    certificate: {type: mutualTLS}

  parameters:
    stream: {name: stream, in: path, required: true, description: "Any bytes, percent-encoded.", schema: {type: string}}
    group: {name: group, in: path, required: true, description: "Any bytes, percent-encoded.", schema: {type: string}}
    after: {name: after, in: query, description: The name that the page follows., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
    start: {name: start, in: query, description: The first place wanted., schema: {$ref: "#/components/schemas/Position"}}
    contains: {name: contains, in: query, description: "Part of a name, in any case.", schema: {type: string}}
    desc: {name: desc, in: query, description: Reverses the order., schema: {type: boolean}}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 1000000}}
    count: {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}

  responses:
    Line: {description: One word., content: {text/plain: {}}}
    Done: {description: An empty object., content: {application/json: {schema: {type: object}}}}
    Paused:
      description: The group's state, and whether this request changed it.
      content: {application/json: {schema: {type: object, properties: {paused: {type: boolean}, changed: {type: boolean}}}}}
    Settled:
      description: How many the group had yet to settle. Nothing was done to the others.
      content:
        application/json:
          schema:
            type: object
            properties:
              count: {type: integer}
              not_found: {$ref: "#/components/schemas/IDs"}
              dead_letter: {oneOf: [{$ref: "#/components/schemas/Bytes"}, {type: "null"}]}
    Held:
      description: How many the consumer held. Nothing was done to the others.
      content: {application/json: {schema: {type: object, properties: {count: {type: integer}, not_held: {$ref: "#/components/schemas/IDs"}}}}}
    Error:
      description: A refusal. After a 500, a 502 or a lost connection, a change may or may not have been made.
      content:
        application/json:
          schema:
            type: object
            properties:
              error:
                type: object
                properties:
                  code:
                    enum: [bad_json, bad_request, no_auth, bad_login, no_perm, bad_host, bad_origin, no_stream, no_group, no_consumer, unknown_op,
                      id_too_small, ids_exhausted, too_large, logins_busy, internal, unavailable, full, no_cluster, cluster_refused, leader_lost,
                      wrong_type, subjects_overlap]
                  message: {type: string}

  schemas:
    Bytes:
      description: A string, or base64 for what is not UTF-8.
      oneOf: [{type: string}, {type: object, required: [b64], properties: {b64: {type: string, contentEncoding: base64}}}]
    Consumer: {$ref: "#/components/schemas/Bytes", default: http}
    ID: {type: string, pattern: "^[0-9]+(-[0-9]+)?$", examples: [1700000000000-0]}
    Position:
      type: string
      description: An ID, an RFC 3339 time, an age, `beginning` or `end`.
      examples: [1700000000000-0, "2026-01-31T09:30:00Z", 5m]
    DryRun: {type: boolean, description: "Changes nothing, and gives the same answer."}
    IDs: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/ID"}}
    Duration: {description: "Milliseconds, or text such as `30s`.", type: [integer, string, "null"]}
    Fields:
      description: An object, or a flat array of names and values if a name repeats or anything is not UTF-8.
      oneOf:
        - {type: object, additionalProperties: {$ref: "#/components/schemas/Value"}}
        - {type: array, items: {$ref: "#/components/schemas/Value"}}
    Value:
      description: >-
        A string or {b64} is stored as its bytes. Any other value, null included, is stored as its JSON text,
        without white space between tokens. It may nest 1,000 levels.
    Entry:
      type: object
      properties:
        id: {$ref: "#/components/schemas/ID"}
        fields: {$ref: "#/components/schemas/Fields"}
        deliveries: {type: integer, description: Only from a fetch. It is 1 the first time.}
    Stream:
      type: object
      description: A listing leaves out the keys from `first_id` on.
      properties:
        name: {$ref: "#/components/schemas/Bytes"}
        length: {type: integer}
        bytes: {type: integer}
        entries_added: {type: integer}
        last_id: {$ref: "#/components/schemas/ID"}
        groups: {type: integer}
        delayed: {type: integer}
        lag: {type: integer, description: The sum over its groups.}
        pending: {type: integer, description: The sum over its groups.}
        first_id: {type: [string, "null"], description: Null while it is empty.}
        subjects: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
        retention: {$ref: "#/components/schemas/Retention"}
        number: {type: integer, description: It differs once the stream has been deleted and made again.}
        rights: {type: array, description: Those that the user has., items: {enum: [read, consume, write, manage]}}
    Retention:
      type: object
      properties:
        max_age: {$ref: "#/components/schemas/Duration"}
        max_bytes: {type: [integer, string, "null"], examples: [1GiB]}
        max_entries: {type: [integer, "null"]}
        when_full: {enum: [drop-oldest, refuse, null]}
        keep_unacked: {type: [boolean, "null"]}
        drop_acked: {type: [boolean, "null"]}
        max_per_subject: {type: [integer, "null"]}
        refuse_per_subject: {type: [boolean, "null"]}
    Policy:
      type: object
      properties:
        ack_wait: {$ref: "#/components/schemas/Duration"}
        backoff: {type: [array, "null"], maxItems: 100, items: {$ref: "#/components/schemas/Duration"}}
        max_deliveries: {type: [integer, "null"]}
        dead_letter: {oneOf: [{$ref: "#/components/schemas/Bytes"}, {type: "null"}]}
        order_by: {oneOf: [{$ref: "#/components/schemas/Bytes"}, {type: "null"}]}
        max_pending: {type: [integer, "null"]}
        consumer_expiry: {$ref: "#/components/schemas/Duration"}
    Group:
      type: object
      description: A listing leaves out `members`.
      properties:
        stream: {$ref: "#/components/schemas/Bytes"}
        name: {$ref: "#/components/schemas/Bytes"}
        paused: {type: boolean}
        paused_until_ms: {type: integer, description: "When the pause ends by itself, in Unix milliseconds. Absent if it does not."}
        cursor: {$ref: "#/components/schemas/ID"}
        lag: {type: integer, description: Entries that it has yet to be given.}
        held: {type: integer, description: Those of `lag` whose key is busy.}
        pending: {type: integer}
        due: {type: integer, description: Those of `pending` that are for the next reader.}
        waiting: {type: integer, description: Those of `pending` that have a backoff to wait out.}
        given_up: {type: integer, description: Those of `pending` that have yet to reach the dead-letter stream.}
        abandoned: {type: integer, description: Entries that it gave up without a dead-letter stream. They stay in the stream.}
        trimmed_unread: {type: integer, description: All the entries that a trim or retention has removed before it was given them.}
        consumers: {type: integer}
        oldest_pending_ms: {type: integer, description: "The age of the oldest pending entry, or 0."}
        backlog_age_ms: {type: [integer, "null"], description: "The age of the oldest entry not yet acknowledged, delivered or not."}
        totals: {type: object, description: "delivered, acked, redelivered and dead_lettered, since the broker started."}
        policy: {$ref: "#/components/schemas/Policy"}
        filter: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
        members:
          type: array
          maxItems: 1000
          items:
            type: object
            properties:
              name: {$ref: "#/components/schemas/Bytes"}
              protocol: {type: string, examples: [resp, websocket, mqtt, nats, http, bridge]}
              connected: {type: boolean, description: "It is a push member, or is waiting in a read."}
              pending: {type: integer}
              idle_ms: {type: integer, description: Since it last asked for entries.}
    Finding:
      type: object
      required: [severity, kind, code, title, cause]
      properties:
        severity: {enum: [critical, warning, info, ok]}
        kind: {enum: [group, dead_letters, stream, subject, bridge, disk, memory, cluster]}
        code: {type: string, examples: [no_active_members]}
        stream: {$ref: "#/components/schemas/Bytes"}
        group: {$ref: "#/components/schemas/Bytes"}
        name: {$ref: "#/components/schemas/Bytes", description: "A bridge, a node or a subject."}
        members: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
        count: {type: integer}
        eta_ms: {type: integer, description: About how long until the group has caught up.}
        at_ms: {type: integer, description: "When it happened, in Unix milliseconds."}
        title: {type: string}
        cause: {type: string}
        next: {type: string, description: What to do.}
        command: {type: string, description: A command line for that.}
    Bridge:
      type: object
      properties:
        name: {type: string}
        type: {type: string}
        remote: {type: string, description: A host and port.}
        connected: {type: boolean, description: All its connections are up.}
        since: {type: string, format: date-time, description: When `connected` last changed.}
        last_error: {type: string, description: It stays after the bridge has connected again.}
        disconnects: {type: integer}
        routes:
          type: array
          items:
            type: object
            description: An out route, or all in routes to one stream, which have no `group`, `lag` or `pending`.
            properties:
              direction: {enum: [in, out]}
              stream: {$ref: "#/components/schemas/Bytes"}
              carried: {type: integer, description: Messages stored here or taken by the remote.}
              dropped: {type: integer, description: "Messages dropped, skipped or set aside."}
              gaps: {type: integer, description: "Occasions on which in routes missed messages, or may have."}
              lost: {type: integer, description: "Messages that in routes missed, where their number is known."}
              group: {$ref: "#/components/schemas/Bytes"}
              lag: {type: integer}
              pending: {type: integer}
    Node: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"}
    Role: {enum: [leader, follower, learner, outsider], description: A learner has no vote yet. An outsider is not a member yet.}
    Cluster:
      type: object
      properties:
        cluster: {type: string, description: The random name that it got when it was founded. Empty before that.}
        node: {$ref: "#/components/schemas/Node", description: Whose view this is.}
        role: {$ref: "#/components/schemas/Role"}
        leader: {type: string, description: Empty while none is known.}
        term: {type: integer}
        committed: {type: integer, description: The last batch that the node has and knows to be committed.}
        applied: {type: integer, description: The last that it has applied.}
        waiting: {type: string, description: What an outsider is waiting for.}
        leader_since_ms: {type: [integer, "null"], description: "When this node learnt of the leader, in Unix milliseconds."}
        previous_leader: {type: string, description: The other node that led before. Empty if this node has known none.}
        members:
          type: array
          description: By name. Only the leader's view has lag_batches, lag_ms and copying.
          items:
            type: object
            properties:
              name: {$ref: "#/components/schemas/Node"}
              address: {type: string, description: Its peer port.}
              role: {$ref: "#/components/schemas/Role"}
              reachable: {type: boolean}
              problem: {type: string, description: Why it is not reachable.}
              disk: {type: string, enum: [ok, low, full, stalled], description: What it last said of its disk. Low is below min_free_disk.}
              last_seen_ms: {type: [integer, "null"], description: "When this node last heard from it, in Unix milliseconds."}
              position: {type: [integer, "null"], description: The last batch that it is known to have had.}
              lag_batches: {type: [integer, "null"], description: The committed batches beyond its position. Null if that is unknown.}
              lag_ms: {type: [integer, "null"], description: About how old the first of them is.}
              copying: {type: boolean, description: It is being sent a checkpoint.}
    Status:
      type: object
      properties:
        version: {type: string}
        uptime_ms: {type: integer}
        streams: {type: integer}
        entries_added: {type: integer, description: "The sum over all streams. Unlike `totals`, it survives a restart."}
        connections: {type: object, description: By adapter type., additionalProperties: {type: integer}}
        counters: {type: object, description: What adapters count., additionalProperties: {type: integer}}
        totals:
          type: object
          properties:
            appended: {type: integer}
            delivered: {type: integer}
            acked: {type: integer}
            redelivered: {type: integer}
            dead_lettered: {type: integer}
        values: {type: integer, description: "The number of strings, hashes and sorted sets."}
        memory:
          type: object
          description: By the key of each limit on memory at which writes are refused.
          additionalProperties: {type: object, properties: {used: {type: integer}, limit: {type: integer}, refusals: {type: integer}}}
        storage:
          type: object
          properties:
            unwritten: {type: integer, description: Bytes in memory that only the log has.}
            cached: {type: integer, description: Bytes in memory that a block file has.}
            block_files: {type: integer}
            block_bytes: {type: integer}
            disk_bytes: {type: integer, description: The size of the whole data directory.}
            disk_free: {type: integer, description: "Or -1 if the system cannot tell."}
            checkpoints: {type: integer}
            longest_pause_ms: {type: integer}
            dropped_unacked: {type: integer}
            abandoned: {type: integer}
            refusal: {type: string, description: "Why appends are refused for want of disk, or empty."}
