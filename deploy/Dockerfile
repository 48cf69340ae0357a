# From the root of the repository: docker build -f deploy/Dockerfile -t loadloom .
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p loadloom --features kubernetes

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/loadloom /usr/local/bin/loadloom
ENTRYPOINT ["/usr/local/bin/loadloom"]
CMD ["schedule-pods"]
