# From the repository's root:
#   docker build -f plugins/disk-overuse/Dockerfile -t bailiff-disk-overuse:0.2.0 .
FROM python:3.13-slim AS build
WORKDIR /src
COPY proto proto
COPY plugins/disk-overuse plugins/disk-overuse
RUN pip install --no-cache-dir --constraint plugins/disk-overuse/requirements-dev.txt grpcio-tools \
  && plugins/disk-overuse/build /plugin

FROM python:3.13-slim
COPY --from=build /plugin /plugin
ENTRYPOINT ["python3", "/plugin/disk_overuse.py"]
