@echo off
rem Builds an inverted index on Windows, as run-pipeline.sh does elsewhere.
rem Usage: run-pipeline [OPTIONS] INPUT... OUTPUT
setlocal
set "bin="
if exist "%~dp0..\bin\index-step-two.exe" set "bin=%~dp0..\bin\"
if defined MR_BIN_DIR set "bin=%MR_BIN_DIR%\"
set "summary=Builds an inverted index: index-step-one, then index-step-two on its result."
"%bin%index-step-two.exe" --pipeline run-pipeline "%summary%" "%bin%index-step-one.exe" %*
exit /b %errorlevel%
