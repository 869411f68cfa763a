"""ONNX files: conversion by paddle2onnx, and execution by onnxruntime. Both are imported only on use."""
