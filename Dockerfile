# The tests run no container engine, so they do not build this file.

FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    make plugins \
    && cargo build --locked --profile dist --package warren-host \
    && mkdir -p /out/usr/local/bin /out/usr/share/warren /empty \
    && cp target/dist/warren /out/usr/local/bin/ \
    && for name in reverse echo ticker assistant; do cp "target/plugins/$name.wasm" /out/usr/share/warren/; done

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/ /
COPY --from=build /empty /agents
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/warren"]
CMD ["serve", "/agents", "--data", "/data", "--listen", "0.0.0.0:8000"]
