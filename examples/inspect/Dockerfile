FROM python:3.12-slim
WORKDIR /app
RUN echo 'import sys; print(int(sys.argv[1]) ** 2)' >square.py
