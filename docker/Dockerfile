FROM python:3.12.8-slim-bookworm
RUN pip install --no-cache-dir mlflow==3.18.2 "psycopg[binary]==3.3.11"
