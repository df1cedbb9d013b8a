# docs/deploy.md says how to build and run this.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/weir ./cmd/weir \
 && install -D -m 644 deploy/container.yaml /out/etc/broker.yaml \
 && mkdir -p /out/lib && mkdir -m 700 /out/lib/weir

FROM scratch
# Bridges check their servers' certificates against these.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/weir /usr/local/bin/weir
COPY --from=build /out/etc /etc/weir
# COPY keeps the mode of a folder only if it is inside the one that is copied.
COPY --from=build --chown=65532:65532 /out/lib /var/lib
ENV PATH=/usr/local/bin WEIR_USER=admin
USER 65532:65532
# Every command finds ./broker.yaml here.
WORKDIR /etc/weir
VOLUME /var/lib/weir
EXPOSE 1883 4222 6379 8080 8222
ENTRYPOINT ["weir"]
CMD ["serve"]
