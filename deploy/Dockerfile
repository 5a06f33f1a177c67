# From the top of the repository: docker build -f deploy/Dockerfile -t toolcar:0.1.0 .
ARG PYTHON_VERSION=3.13

FROM python:${PYTHON_VERSION}-slim AS build
COPY . /src
RUN python -m venv /opt/toolcar
RUN /opt/toolcar/bin/pip wheel --no-deps --wheel-dir /wheels /src
RUN /opt/toolcar/bin/pip install "$(echo /wheels/toolcar-*.whl)[all]"

FROM python:${PYTHON_VERSION}-slim
# On a read-only file system, what is not compiled now is compiled again at every start.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
RUN useradd --uid 65532 --user-group --no-create-home --home-dir /tmp toolcar
COPY --from=build /opt/toolcar /opt/toolcar
ENV PATH=/opt/toolcar/bin:$PATH
# A number, so that Kubernetes can verify `runAsNonRoot`.
USER 65532:65532
ENTRYPOINT ["toolcar"]
CMD ["serve", "/tools"]
