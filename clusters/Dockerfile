# From the project's root: docker build -f clusters/Dockerfile -t REGISTRY/raysad:0.1.0 .
# PyPI's torch brings CUDA with it, so one image serves CPU and GPU nodes.
FROM python:3.11-slim
# KubeRay's probes call wget, and the cluster launcher calls rsync and ps.
RUN apt-get update && apt-get install -y --no-install-recommends procps rsync wget \
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt constraints.txt /src/
RUN pip install --no-cache-dir -c /src/constraints.txt -r /src/requirements.txt boto3
COPY pyproject.toml README.md /src/
COPY raysad /src/raysad
RUN pip install --no-cache-dir --no-deps /src && useradd --create-home --uid 1000 ray
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
USER ray
WORKDIR /home/ray
