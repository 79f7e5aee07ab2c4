FROM python:3.12-slim
WORKDIR /app
COPY orders.csv .
RUN chmod a-w orders.csv
