"""The detector's accuracy and speed, beside the paper's recipe and YOLO11n-obb."""
