# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v0.1.0 --tag REPOSITORY:0.1.0 .

# Go cross-compiles, so no stage is emulated.
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o zoneproxy ./cmd/zoneproxy

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /src/zoneproxy /
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
EXPOSE 9080 9092 19000-19046
ENTRYPOINT ["/zoneproxy"]
