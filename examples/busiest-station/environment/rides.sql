CREATE TABLE rides (from_station TEXT, to_station TEXT);
INSERT INTO rides VALUES ('Ferry', 'Hall'), ('Ferry', 'Hall'), ('Hall', 'Market');
