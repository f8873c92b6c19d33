#!/bin/bash
echo "SELECT from_station FROM rides GROUP BY 1 ORDER BY count(*) DESC LIMIT 1" > /app/answer.sql
