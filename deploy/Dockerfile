# From the repository's root: docker build -f deploy/Dockerfile -t bailiff:0.2.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN deploy/build-root /image

FROM scratch
COPY --from=build /image /
ENTRYPOINT ["/bailiff"]
