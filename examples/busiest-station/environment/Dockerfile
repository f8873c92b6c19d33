ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
COPY rides.sql /app/
WORKDIR /app
